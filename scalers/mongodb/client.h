#pragma once

#include <memory>
#include <string>

#include "scalers/net/tls.h"
#include "scalers/pool.h"

namespace weir::scalers::mongodb {

// These do no I/O, and their errors never quote the text.
Result<> CheckUri(const std::string& uri);
Result<> CheckFilter(const std::string& extended_json);

struct Query {
  std::string database;
  std::string collection;
  std::string filter;
};

// The C driver's client, dialling only what the address guard allows. For a BlockingPool.
class Client {
 public:
  struct Options {
    std::string uri;
    bool force_tls = false;
    Tls tls;
    Duration timeout{};
  };

  explicit Client(Options options);
  ~Client();

  Result<int64_t> Count(const Query& query, const Deadline& deadline);
  bool usable() const { return state_ != nullptr; }

 private:
  struct State;
  Result<> Open();

  Options options_;
  std::unique_ptr<State> state_;
};

}  // namespace weir::scalers::mongodb
