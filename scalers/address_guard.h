#pragma once

// Keeps triggers away from link-local and cloud metadata addresses, which would hand the
// operator's or the node's credentials to whoever writes a ScaledJob. A name can resolve to
// anything, so every client applies this to the address that it really dials.

#include <string>
#include <vector>

#include <sys/socket.h>

#include "base/result.h"

namespace weir::scalers {

// Pure. Whatever is not an IPv4 or IPv6 address, such as a Unix socket, is refused too.
Result<> CheckAddress(const sockaddr& address);
Result<> CheckAddress(const std::string& ip);

bool IsIpAddress(const std::string& host);

// The host's addresses that pass, as text: at least one. It blocks on DNS, so on the Loop use
// Runtime::Resolve.
Result<std::vector<std::string>> ResolveAllowed(const std::string& host);

}  // namespace weir::scalers
