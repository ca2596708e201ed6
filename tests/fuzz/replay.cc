// Runs every target on its seeds. Those named bad_* must be refused and all others accepted, so
// that a seed cannot quietly stop reaching the code that it was written for.

#include <filesystem>

#include "base/file.h"
#include "tests/fuzz/target.h"

int main(int argc, char** argv) {
  namespace fs = std::filesystem;
  using namespace weir::fuzz;
  Require(argc == 2);
  const fs::path seeds = argv[1];
  const std::vector<Target> targets = AllTargets();
  Require(std::distance(fs::directory_iterator(seeds), {}) == std::ssize(targets));
  std::setvbuf(stdout, nullptr, _IONBF, 0);  // so that the last line names a seed that aborts
  int failures = 0;
  for (const Target& target : targets) {
    for (const fs::path& seed : fs::directory_iterator(seeds / target.name)) {
      const std::string name = seed.filename();
      fmt::print("{}/{}: ", target.name, name);
      const bool accepted = target.run(weir::ReadFile(seed).value());
      const bool expected = accepted != name.starts_with("bad_");
      fmt::print("{}{}\n", accepted ? "accepted" : "refused", expected ? "" : ", which is WRONG");
      if (!expected) ++failures;
    }
  }
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
