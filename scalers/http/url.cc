#include "scalers/http/url.h"

#include <memory>

#include <curl/curl.h>

#include "base/text.h"

namespace weir::scalers::http {
namespace {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

std::string Part(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  curl_url_get(url, part, &text, flags);
  const CurlText owner(text, curl_free);
  return text == nullptr ? "" : text;
}

}  // namespace

std::string EncodeForm(const Pairs& fields) {
  std::vector<std::string> encoded;
  for (const auto& [name, value] : fields) {
    encoded.push_back(PercentEncode(name) + "=" + PercentEncode(value));
  }
  return Join(encoded, "&");
}

std::string PercentDecode(std::string_view text) {
  if (text.empty()) return "";  // to libcurl, a length of zero means "call strlen"
  int size = 0;
  const CurlText decoded(
      curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size), curl_free);
  return {decoded.get(), static_cast<size_t>(size)};
}

Result<Url> Url::Parse(std::string_view text) {
  text = Trim(text);
  const std::string start = Lowercase(text.substr(0, 8));
  if (!start.starts_with("http://") && !start.starts_with("https://")) {
    return Fail("the URL must start with http:// or https://");
  }
  if (text.find('\0') != std::string_view::npos) return Fail("the URL holds a NUL character");
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  const CURLUcode code = curl_url_set(parsed.get(), CURLUPART_URL, std::string(text).c_str(), 0);
  if (code != CURLUE_OK) {
    return Fail("not a valid URL ({}); spaces, and marks in a password, need percent escapes",
                curl_url_strerror(code));
  }

  Url url;
  url.secure_ = start.starts_with("https");
  url.host_ = Lowercase(Part(parsed.get(), CURLUPART_HOST));
  if (url.host_.starts_with('[')) {
    url.host_ = url.host_.substr(1, url.host_.size() - 2);
  } else if (url.host_.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") !=
             std::string::npos) {
    // libcurl would fold other scripts into ASCII later, after the host has been vetted.
    return Fail("the URL's host must be ASCII; write an international name in its xn-- form");
  }
  url.port_ = Part(parsed.get(), CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
  url.user_ = PercentDecode(Part(parsed.get(), CURLUPART_USER));
  url.password_ = PercentDecode(Part(parsed.get(), CURLUPART_PASSWORD));
  url.path_ = Part(parsed.get(), CURLUPART_PATH);
  url.query_ = Part(parsed.get(), CURLUPART_QUERY);
  return url;
}

Url Url::Child(std::string_view segment) const {
  Url url = *this;
  if (!url.path_.ends_with('/')) url.path_ += '/';
  if (segment == "." || segment == "..") {
    url.path_ += segment == "." ? "%2E" : "%2E%2E";
  } else {
    url.path_ += PercentEncode(segment);
  }
  return url;
}

Url Url::Descend(std::string_view path) const {
  Url url = *this;
  for (const std::string& segment : Split(path, '/')) url = url.Child(segment);
  return url;
}

Url Url::With(std::string_view name, std::string_view value) const {
  return WithEscapedQuery(fmt::format("{}{}{}={}", query_, query_.empty() ? "" : "&",
                                      PercentEncode(name), PercentEncode(value)));
}

Url Url::WithEscapedPath(std::string path) const {
  Url url = *this;
  url.path_ = path.starts_with('/') ? std::move(path) : "/" + path;
  return url;
}

Url Url::WithEscapedQuery(std::string query) const {
  Url url = *this;
  url.query_ = std::move(query);
  return url;
}

Pairs Url::Query() const {
  Pairs pairs;
  for (const std::string& field : Split(query_, '&')) {
    const size_t equals = field.find('=');
    pairs.emplace_back(PercentDecode(field.substr(0, equals)),
                       equals == std::string::npos ? "" : PercentDecode(field.substr(equals + 1)));
  }
  return pairs;
}

std::string Url::Authority() const {
  const std::string host = host_.find(':') == std::string::npos ? host_ : "[" + host_ + "]";
  return port_.empty() ? host : host + ":" + port_;
}

std::string Url::Origin() const { return (secure_ ? "https://" : "http://") + Authority(); }

std::string Url::Text() const { return Origin() + path_ + (query_.empty() ? "" : "?") + query_; }

}  // namespace weir::scalers::http
