#pragma once

// Objects as an API server sends them, with the names and labels of a cluster on EKS.

#include <array>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>

#include "base/json_document.h"
#include "operator/api/scaled_job.h"

namespace weir::bench {

inline constexpr Time kNow = std::chrono::sys_days(std::chrono::year(2027) / 1 / 15) + 8h;

// Unlike the standard distributions, the engine gives the same numbers everywhere.
using Random = std::mt19937_64;
inline Random Seeded(uint64_t seed) { return Random(seed); }

struct Shape {
  std::string_view profile;
  std::string_view instance;
  int percent = 0;  // of the nodes
  int cores = 0;
  int gibibytes = 0;
  int gpus = 0;
  std::string_view dedicated;  // the value of its taint
};

inline constexpr auto kShapes = std::to_array<Shape>({
    {"general", "m6i.2xlarge", 40, 8, 32},
    {"compute", "c6i.4xlarge", 25, 16, 32},
    {"memory", "r6i.8xlarge", 15, 32, 256},
    {"batch", "m6i.4xlarge", 15, 16, 64, 0, "batch"},
    {"gpu", "g5.12xlarge", 5, 48, 192, 4, "gpu"},
});

// Whose pods they are, and what each asks for.
struct Owner {
  std::string_view kind;
  std::string ns;
  std::string name;
  int millicores = 0;
  int mebibytes = 0;
  int host_port = 0;
};

enum class Stage { kGated, kRunning, kSucceeded };

JsonDocument Parsed(std::string_view text);
std::string Letters(int count, Random& random);
std::string TaintsOf(const Shape& shape);  // the items of a JSON list

JsonDocument NodeObject(const Shape& shape, int index, Random& random);
JsonDocument PodObject(const Owner& owner, std::string_view node, Random& random);

// Ten kinds of work take turns. Between them they use every order, `exclusive`, a reservation,
// selectors and affinities. No two ScaledJobs ask for the same amounts.
api::ScaledJob MakeScaledJob(int index, Random& random);

struct ExecutionObjects {
  JsonDocument job;
  JsonDocument pod;
};

// From Weir's own manifest, with what the API server, the Job controller and the kubelet add.
ExecutionObjects MakeExecution(const api::ScaledJob& owner, int64_t sequence, Stage stage,
                               std::string_view node, Random& random);

}  // namespace weir::bench
