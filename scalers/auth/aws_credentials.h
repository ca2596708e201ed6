#pragma once

// The ways to get AWS credentials. aws.h decides which of them a trigger may use.

#include <string>

#include "scalers/auth/token.h"

namespace weir::scalers::auth {

// AWS's Security Token Service, which hands out roles.
struct Sts {
  http::Url url;
  std::string region;
  bool chosen_by_administrator = false;
};

struct AwsRole {
  std::string arn;
  std::string external_id;
};

TokenSource FixedKeys(const Token& keys);
TokenSource RoleFromKeys(const Sts& sts, const AwsRole& role, const Token& keys);

// From the operator's environment, in the order of AWS's own clients: a key pair, a web identity
// (IRSA), then a container endpoint (EKS Pod Identity).
Result<TokenSource> OperatorCredentials(const Sts& sts);

// The role may trust the operator's service account or the operator's role.
Result<TokenSource> RoleFromOperator(const Sts& sts, const AwsRole& role);

}  // namespace weir::scalers::auth
