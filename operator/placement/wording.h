#pragma once

// Small pieces of the sentences that placement writes.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weir::placement {

// "a", "a and b", "a, b and c".
std::string ListOf(const std::vector<std::string>& items);

// "7820m", "28Gi", "none". An unwieldy number of bytes is rounded down: "31.34Gi".
std::string DescribeAmount(std::string_view resource, int64_t amount);

// "8 CPU", "32Gi of memory", "1 nvidia.com/gpu".
std::string DescribeRequest(std::string_view resource, int64_t amount);

}  // namespace weir::placement
