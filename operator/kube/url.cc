#include "operator/kube/url.h"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include <arpa/inet.h>
#include <curl/curl.h>

#include "base/text.h"

namespace weir::kube {
namespace {

struct Address {
  int bits = 0;
  std::array<unsigned char, 16> bytes{};

  bool Bit(int index) const { return (bytes[index / 8] & (0x80 >> (index % 8))) != 0; }
};

std::optional<Address> ParseAddress(const std::string& text) {
  Address address{.bits = text.find(':') == std::string::npos ? 32 : 128};
  if (inet_pton(address.bits == 32 ? AF_INET : AF_INET6, text.c_str(), address.bytes.data()) != 1) {
    return std::nullopt;
  }
  return address;
}

// `range` is an address, with or without a prefix length.
bool InRange(const Address& address, const std::string& range) {
  const size_t slash = range.find('/');
  const auto network = ParseAddress(range.substr(0, slash));
  const auto prefix =
      slash == std::string::npos ? address.bits : ParseInteger(range.substr(slash + 1));
  if (!network || network->bits != address.bits || !prefix || *prefix < 0 ||
      *prefix > address.bits) {
    return false;
  }
  for (int bit = 0; bit < *prefix; ++bit) {
    if (address.Bit(bit) != network->Bit(bit)) return false;
  }
  return true;
}

std::string Unbracketed(std::string host) {
  if (host.starts_with('[') && host.ends_with(']')) return host.substr(1, host.size() - 2);
  return host;
}

bool Matches(const Url& server, std::string entry) {
  if (entry == "*") return true;
  const size_t colon = entry.rfind(':');
  if (colon != std::string::npos && (entry.find(':') == colon || entry[colon - 1] == ']')) {
    if (ParseInteger(entry.substr(colon + 1)) != server.port) return false;
    entry.resize(colon);
  }
  if (const auto address = ParseAddress(server.host)) return InRange(*address, Unbracketed(entry));
  if (entry.starts_with("*.")) entry.erase(0, 1);
  if (entry.starts_with('.')) return server.host.ends_with(entry);
  return server.host == entry || server.host.ends_with("." + entry);
}

std::string Part(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  curl_url_get(url, part, &text, flags);
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
  return text == nullptr ? "" : text;
}

}  // namespace

std::string Url::BracketedHost() const {
  return host.find(':') == std::string::npos ? host : "[" + host + "]";
}

std::string Url::ToString() const {
  return fmt::format("{}://{}:{}{}", tls ? "https" : "http", BracketedHost(), port, path);
}

Result<Url> ParseUrl(std::string_view text, std::string_view default_scheme) {
  if (text.find('\0') != std::string_view::npos) return Fail("the URL holds a NUL character");
  std::string whole(Trim(text));
  if (whole.find("://") == std::string::npos) whole = fmt::format("{}://{}", default_scheme, whole);
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  const CURLUcode code =
      curl_url_set(parsed.get(), CURLUPART_URL, whole.c_str(), CURLU_NON_SUPPORT_SCHEME);
  if (code != CURLUE_OK) return Fail("not a URL ({})", curl_url_strerror(code));
  const std::string scheme = Part(parsed.get(), CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return Fail("{}:// is not supported", scheme);
  Url url{
      .tls = scheme == "https",
      .host = Unbracketed(Lowercase(Part(parsed.get(), CURLUPART_HOST))),
      .port = static_cast<int>(
          ParseInteger(Part(parsed.get(), CURLUPART_PORT, CURLU_DEFAULT_PORT)).value_or(0)),
      .path = Part(parsed.get(), CURLUPART_PATH),
      .user = Part(parsed.get(), CURLUPART_USER, CURLU_URLDECODE),
      .password = Part(parsed.get(), CURLUPART_PASSWORD, CURLU_URLDECODE),
  };
  // libcurl lets other characters through, and changes some of them.
  if (!IsIpAddress(url.host) &&
      url.host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") != std::string::npos) {
    return Fail("the host must be an IP address or a name in ASCII");
  }
  while (url.path.ends_with('/')) url.path.pop_back();
  return url;
}

bool IsIpAddress(const std::string& host) { return ParseAddress(host).has_value(); }

bool BypassesProxy(const Url& server, std::string_view no_proxy) {
  return server.host == "localhost" ||
         std::ranges::any_of(Split("127.0.0.0/8,::1," + Lowercase(no_proxy), ','),
                             [&](const std::string& entry) { return Matches(server, entry); });
}

}  // namespace weir::kube
