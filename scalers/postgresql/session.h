#pragma once

#include <string>

#include "scalers/postgresql/login.h"

struct pg_result;

namespace weir::scalers::postgresql {

// An open connection, used from the Loop without blocking it.
class Session {
 public:
  Session(Loop& loop, Handle handle) : loop_(loop), handle_(std::move(handle)) {}

  // The one number that the query gives, in a read-only transaction that the server ends at
  // `limit`.
  Task<Result<double>> QueryNumber(std::string query, Duration limit);

  Task<Result<>> Listen(std::string channel);
  // Waits for at least one notification. False when the connection is lost.
  Task<bool> AwaitNotification();

  bool usable() const;

 private:
  using Rows = std::unique_ptr<pg_result, void (*)(pg_result*)>;

  Task<Result<Rows>> Execute(std::string commands);
  Task<Result<Rows>> Finish(int sent);

  Loop& loop_;
  Handle handle_;
};

}  // namespace weir::scalers::postgresql
