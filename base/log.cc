#include "base/log.h"

#include <memory>

#include <nlohmann/json.hpp>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/json.h"

namespace weir::log {
namespace {

spdlog::level::level_enum ToSpdlog(Level level) {
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level));
}

struct Output {
  Output() { Set(Level::kInfo, Format::kText); }

  void Set(Level level, Format new_format) {
    format = new_format;
    logger.set_level(ToSpdlog(level));
    logger.set_pattern(format == Format::kJson ? R"({"time":"%Y-%m-%dT%T.%eZ","level":"%l",%v})"
                                               : "%Y-%m-%dT%T.%eZ %l %v",
                       spdlog::pattern_time_type::utc);
  }

  Format format{};
  spdlog::logger logger{"weir", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
};

Output& TheOutput() {
  static Output output;
  return output;
}

std::string Quote(std::string_view text) { return DumpJson(Json(text)); }

}  // namespace

void Configure(Level level, Format format) { TheOutput().Set(level, format); }

void Write(Level level, std::string_view message, Fields fields) {
  Output& output = TheOutput();
  if (!output.logger.should_log(ToSpdlog(level))) return;
  const bool json = output.format == Format::kJson;
  std::string line = json ? R"("message":)" + Quote(message) : std::string(message);
  for (const auto& [key, value] : fields) {
    line += json ? fmt::format(R"(,"{}":{})", key, Quote(value))
                 : fmt::format(" {}={}", key, Quote(value));
  }
  output.logger.log(ToSpdlog(level), spdlog::string_view_t(line));
}

}  // namespace weir::log
