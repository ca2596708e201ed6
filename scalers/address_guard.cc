#include "scalers/address_guard.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <optional>

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>

#include "base/text.h"

namespace weir::scalers {
namespace {

// IPv4 addresses take their mapped form, ::ffff:a.b.c.d.
using Ip = std::array<unsigned char, 16>;

constexpr size_t kIpv4Offset = 12;

Ip FromIpv4(const void* bytes) {
  Ip ip{};
  ip[10] = ip[11] = 0xff;
  std::memcpy(&ip[kIpv4Offset], bytes, sizeof(in_addr));
  return ip;
}

std::optional<Ip> Parse(const std::string& text) {
  if (text.find('\0') != std::string::npos) return std::nullopt;  // libc would stop reading there
  Ip ip{};
  if (inet_pton(AF_INET, text.c_str(), ip.data()) == 1) return FromIpv4(ip.data());
  if (inet_pton(AF_INET6, text.c_str(), ip.data()) == 1) return ip;
  return std::nullopt;
}

std::optional<Ip> FromSocket(const sockaddr& address) {
  if (address.sa_family == AF_INET) {
    return FromIpv4(&reinterpret_cast<const sockaddr_in&>(address).sin_addr);
  }
  if (address.sa_family != AF_INET6) return std::nullopt;
  Ip ip{};
  std::memcpy(ip.data(), &reinterpret_cast<const sockaddr_in6&>(address).sin6_addr, ip.size());
  return ip;
}

struct Network {
  const char* first;
  int bits;

  bool Holds(const Ip& ip) const {
    const Ip base = *Parse(first);
    for (int bit = 0; bit < bits; ++bit) {
      if (((ip[bit / 8] ^ base[bit / 8]) & (0x80 >> (bit % 8))) != 0) return false;
    }
    return true;
  }
};

constexpr Network kIpv4{"::ffff:0.0.0.0", 96};

constexpr auto kForbidden = std::to_array<Network>({
    {"::ffff:169.254.0.0", 112},      // link-local, with most clouds' metadata services
    {"fe80::", 10},                   // link-local
    {"::ffff:168.63.129.16", 128},    // Azure's WireServer
    {"::ffff:100.100.100.200", 128},  // Alibaba Cloud
    {"::ffff:192.0.0.192", 128},      // Oracle Cloud
    {"fd00:c1::a9fe:a9fe", 128},      // Oracle Cloud
    {"fd00:ec2::", 32},               // AWS, with EKS Pod Identity
    {"fd20:ce::254", 128},            // Google Cloud
    {"fd00:a9fe:a9fe::1", 128},       // Akamai
    {"fd00:42::42", 128},             // Scaleway
});

// IPv6 networks that lead to an IPv4 address, and the byte at which they hold it.
constexpr auto kTranslated = std::to_array<std::pair<Network, size_t>>({
    {{"64:ff9b::", 96}, kIpv4Offset},     // NAT64
    {{"64:ff9b:1::", 48}, kIpv4Offset},   // NAT64, local use
    {{"::", 96}, kIpv4Offset},            // IPv4-compatible
    {{"::ffff:0:0:0", 96}, kIpv4Offset},  // SIIT
    {{"2002::", 16}, 2},                  // 6to4
});

std::string Format(const Ip& ip) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return kIpv4.Holds(ip) ? inet_ntop(AF_INET, &ip[kIpv4Offset], text.data(), text.size())
                         : inet_ntop(AF_INET6, ip.data(), text.data(), text.size());
}

Result<> Check(const std::optional<Ip>& ip) {
  if (!ip) return Fail("a trigger may dial only IP addresses, not a local socket");
  Ip reached = *ip;
  for (const auto& [network, offset] : kTranslated) {
    if (network.Holds(*ip)) reached = FromIpv4(&(*ip)[offset]);
  }
  if (std::ranges::any_of(kForbidden, [&](const Network& n) { return n.Holds(reached); })) {
    return Fail("{} is a link-local or cloud metadata address, which a trigger may not dial",
                Format(*ip));
  }
  return {};
}

}  // namespace

Result<> CheckAddress(const sockaddr& address) { return Check(FromSocket(address)); }

Result<> CheckAddress(const std::string& ip) {
  return Check(Parse(ip.substr(0, ip.find('%'))));  // without the zone
}

bool IsIpAddress(const std::string& host) { return Parse(host).has_value(); }

Result<std::vector<std::string>> ResolveAllowed(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &found); error != 0) {
    return Fail("cannot resolve {}: {}", Truncate(host, 255), gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  std::vector<std::string> allowed;
  Result<> verdict;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    const std::optional<Ip> ip = FromSocket(*entry->ai_addr);
    verdict = Check(ip);
    if (verdict) allowed.push_back(Format(*ip));
  }
  if (allowed.empty()) return tl::make_unexpected(verdict.error());
  return allowed;
}

}  // namespace weir::scalers
