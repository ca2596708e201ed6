#pragma once

// Where a PostgreSQL server is and how to log in, with nothing left to libpq's own defaults: those
// would come from the operator's environment and home directory.

#include <memory>
#include <string>
#include <vector>

#include "scalers/net/endpoint.h"
#include "scalers/net/tls.h"
#include "scalers/pool.h"
#include "scalers/settings.h"

struct pg_conn;

namespace weir::scalers::postgresql {

struct Login {
  std::vector<Endpoint> endpoints;  // tried in order
  StringMap parameters;             // libpq's, apart from addresses and files
  Tls tls;

  std::string Key() const;  // for Runtime::Share
};

Keys LoginKeys();
Result<Login> ParseLogin(const Settings& settings);

using Handle = std::shared_ptr<pg_conn>;

// Blocks: on DNS, on loading certificates, and on as much hashing as the server asks for.
Result<Handle> Connect(const Login& login, const Deadline& deadline);

}  // namespace weir::scalers::postgresql
