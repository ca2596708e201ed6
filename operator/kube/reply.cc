#include "operator/kube/reply.h"

#include <nlohmann/json.hpp>

namespace weir::kube {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// The position of the bracket that closes the one at `open`.
size_t EndOfArray(std::string_view text, size_t open) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = open; i < text.size(); ++i) {
    const char c = text[i];
    if (in_string) {
      if (c == '\\') ++i;
      in_string = c != '"';
    } else if (c == '"') {
      in_string = true;
    } else if (c == '[') {
      ++depth;
    } else if (c == ']' && --depth == 0) {
      return i;
    }
  }
  return kNowhere;
}

}  // namespace

Result<Reply> ParseReply(std::string_view text) {
  // The server stores up to 10,000 levels, and wraps them in a few more.
  constexpr int kServerNesting = 10'100;
  WEIR_TRY(Json json, ParseJson(text, kServerNesting));
  return Reply{std::make_shared<const Json>(std::move(json))};
}

Result<Reply> ParseWatched(std::string_view text) {
  constexpr std::string_view kField = R"(,"managedFields":[)";
  // The server writes metadata first, and whatever is in the spec is the user's.
  const size_t field = text.substr(0, text.find(R"("spec":)")).find(kField);
  if (field == kNowhere || text.find(R"("suspend":true)") != kNowhere) return ParseReply(text);
  const size_t end = EndOfArray(text, field + kField.size() - 1);
  if (end == kNowhere) return ParseReply(text);
  return ParseReply(std::string(text.substr(0, field)).append(text.substr(end + 1)));
}

ApiError ErrorFromStatus(int code, JsonView status) {
  ApiError error{.code = code};
  if (status["kind"].String() == "Status") {
    error.reason = status["reason"].String();
    error.message = status["message"].String();
  }
  if (error.message.empty()) error.message = fmt::format("the server answered HTTP {}", code);
  return error;
}

}  // namespace weir::kube
