#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/result.h"

struct mg_context;

namespace weir::controllers {

// Serves a few pages of plain text, for probes and scrapes, on threads of its own.
class HttpServer {
 public:
  // An error is served as 503.
  using Page = std::function<Result<std::string>()>;
  using Pages = std::map<std::string, Page, std::less<>>;

  // "host:port", "[v6]:port", or ":port" for every address. "0" gives null.
  static Result<std::unique_ptr<HttpServer>> Start(const std::string& address, Pages pages);

 private:
  struct Stop {
    void operator()(mg_context* server) const;
  };

  Pages pages_;
  std::unique_ptr<mg_context, Stop> server_;
};

}  // namespace weir::controllers
