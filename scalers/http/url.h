#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

namespace weir::scalers::http {

// Names and values as text, in order: headers, a query or a form.
using Pairs = std::vector<std::pair<std::string, std::string>>;

// "a=1&b=x%20y", for a query or an application/x-www-form-urlencoded body.
std::string EncodeForm(const Pairs& fields);

// Undoes percent escapes. A plus sign stays as it is.
std::string PercentDecode(std::string_view text);

// An http or https URL. Whatever is added to one is escaped, so users' text stays text:
//
//   base.Child("api").Child(queue_name).With("page", "2")
class Url {
 public:
  // The error never quotes the text, which may hold a password.
  static Result<Url> Parse(std::string_view text);

  // Adds one path segment. A slash in it is part of the name.
  Url Child(std::string_view segment) const;
  // Adds a segment for each part between slashes.
  Url Descend(std::string_view path) const;
  // Adds a query parameter.
  Url With(std::string_view name, std::string_view value) const;
  // Replace the whole path or query with text that is already escaped.
  Url WithEscapedPath(std::string path) const;
  Url WithEscapedQuery(std::string query) const;

  bool secure() const { return secure_; }
  // In lower case and ASCII. An IP address is in its usual form, without brackets.
  const std::string& host() const { return host_; }
  const std::string& user() const { return user_; }
  const std::string& password() const { return password_; }
  const std::string& escaped_path() const { return path_; }
  const std::string& escaped_query() const { return query_; }
  Pairs Query() const;

  // As in a Host header: the port is left out when it is the scheme's own.
  std::string Authority() const;
  // "https://host:8443". This much is fit for a message.
  std::string Origin() const;
  // Without the user and password. The path and query may still hold a credential.
  std::string Text() const;

  bool operator==(const Url&) const = default;

 private:
  bool secure_ = true;
  std::string host_;
  std::string port_;
  std::string user_;
  std::string password_;
  std::string path_ = "/";
  std::string query_;
};

}  // namespace weir::scalers::http
