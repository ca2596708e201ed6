// libFuzzer's entry points, for the target that WEIR_FUZZ_TARGET names.

#include <cstdint>
#include <random>

#include <nlohmann/json.hpp>

#include "base/file.h"
#include "tests/fuzz/target.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace weir::fuzz {
namespace {

const Target& Chosen() {
  static const Target kChosen = [] {
    const std::vector<Target> all = AllTargets();
    const auto found = std::ranges::find(all, Environment("WEIR_FUZZ_TARGET"), &Target::name);
    if (found != all.end()) return *found;
    fmt::print(stderr, "WEIR_FUZZ_TARGET must name a folder in tests/fuzz/seeds\n");
    std::exit(EXIT_FAILURE);
  }();
  return kChosen;
}

const Json& AwkwardValues() {
  static const Json kValues = Json::parse(R"([
    null, true, false, [], {}, [null], [[]], [{}], 0, 1, -1, 0.5, 1e19, 1e308, -1e308, 2147483647,
    2147483648, -2147483649, 9223372036854775807, -9223372036854775808, 18446744073709551615,
    "", " ", "0", "-1", "1e308", "nan", "9223372036854775807", "8Ei", "876000h", "a\u0000b", "a\nb",
    "é", "{}", "<<", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59-23:00"])");
  return kValues;
}

void Collect(Json& value, std::vector<Json*>& values) {
  values.push_back(&value);
  if (!value.is_structured()) return;
  for (Json& child : value) Collect(child, values);
}

std::string MutateText(std::string text) {
  constexpr size_t kMostGrowth = 64;
  const size_t size = text.size();
  text.resize(size + kMostGrowth);
  text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), size, text.size()));
  return text;
}

// Nearly every change of bytes spoils a document's syntax, and so never reaches its reader.
void MutateTree(Json& tree, std::minstd_rand& random) {
  std::vector<Json*> values;
  Collect(tree, values);
  Json& value = *values[random() % values.size()];
  const Json other = *values[random() % values.size()];
  const auto any_of = [&](auto& parent) {
    return std::next(parent.begin(), random() % parent.size());
  };
  const auto choice = random() % 8;
  if (choice < 2) {
    value = *any_of(AwkwardValues());
  } else if (choice == 2) {
    value = other;
  } else if (value.is_string()) {
    value = MutateText(value.get<std::string>());
  } else if (value.is_boolean()) {
    value = !value.get<bool>();
  } else if (!value.is_structured() || value.empty()) {
    value = static_cast<int>(random() % 600);
  } else if (choice < 6) {
    value.erase(any_of(value));
  } else if (value.is_array()) {
    value.push_back(Json(*any_of(value)));
  } else {
    const auto member = any_of(value);
    value.emplace(MutateText(member.key()), choice == 6 ? *member : other);
  }
}

}  // namespace
}  // namespace weir::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  weir::fuzz::Chosen().run({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  using namespace weir::fuzz;
  std::minstd_rand random(seed);
  if (Chosen().input == Input::kTree && random() % 8 != 0) {
    if (const auto tree = ReadTree({reinterpret_cast<const char*>(data), size})) {
      MutateTree(*tree, random);
      const std::string text = weir::DumpJson(*tree);
      if (text.size() <= max_size) return std::ranges::copy(text, data).out - data;
    }
  }
  return LLVMFuzzerMutate(data, size, max_size);
}
