#include "operator/kube/reply.h"

#include <nlohmann/json.hpp>

namespace weir::kube {

Result<Reply> ParseReply(std::string_view text) {
  // The server stores up to 10,000 levels, and wraps them in a few more.
  constexpr int kServerNesting = 10'100;
  WEIR_TRY(Json json, ParseJson(text, kServerNesting));
  return Reply{std::make_shared<const Json>(std::move(json))};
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
