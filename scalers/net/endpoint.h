#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace weir::scalers {

// A host name or IP address, and a TCP port. Never a path, a URL or a credential, so it is fit
// for a message.
struct Endpoint {
  std::string host;  // without brackets
  uint16_t port = 0;

  // The errors never quote the text: people paste URLs with passwords here.
  static Result<Endpoint> Make(std::string_view host, std::string_view port);
  // "host:port" or "[::1]:port". With a default, the port may be left out.
  static Result<Endpoint> Parse(std::string_view text, std::string_view default_port = {});

  std::string Text() const;
  bool operator==(const Endpoint&) const = default;
};

}  // namespace weir::scalers
