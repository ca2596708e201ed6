#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"

namespace weir::kube {

struct Command {
  std::string program;  // looked for on PATH unless it has a slash
  std::vector<std::string> args;
  StringMap env;  // on top of this process's
  bool inherit_stdin = false;
  Duration limit{};
  std::string hint_if_missing;
};

// Runs the program without a shell and gives its standard output. Blocks. The program shares
// standard error and no other descriptor, and is killed at its limit or on `stop`.
Result<std::string> CaptureOutput(const Command& command, const std::stop_token& stop);

}  // namespace weir::kube
