#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "base/json.h"
#include "operator/model/quantity.h"

namespace weir::model {

inline constexpr std::string_view kCpu = "cpu";
inline constexpr std::string_view kMemory = "memory";
inline constexpr std::string_view kPods = "pods";

// Resources as a manifest gives them.
using Quantities = std::map<std::string, Quantity, std::less<>>;

// Resources as the scheduler counts them: thousandths of a CPU, whole units of the rest. None is
// zero.
using Resources = std::map<std::string, int64_t, std::less<>>;

// Leaves out whatever is negative or not a quantity; the API server refuses those.
Quantities ParseQuantities(JsonView list);

// Keeps the larger quantity of each resource.
void RaiseTo(Quantities& quantities, const Quantities& floor);

// Amounts stop at 2^50, a pebibyte, so that a node's pods can be summed in 64 bits.
Resources ToResources(const Quantities& quantities);
Quantity ToQuantity(std::string_view name, int64_t amount);

int64_t AmountOf(const Resources& resources, std::string_view name);

bool IsHugePages(std::string_view name);
bool IsCountedInBytes(std::string_view name);

// As a manifest would have it: "7820m", "28Gi", "2".
std::string FormatAmount(std::string_view name, int64_t amount);

}  // namespace weir::model
