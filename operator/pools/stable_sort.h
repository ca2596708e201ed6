#pragma once

#include <map>
#include <type_traits>
#include <utility>
#include <vector>

namespace weir::pools {

// By ascending key, which is computed once for each item. Clang warns of the deprecated buffer
// behind libstdc++ 12's own stable_sort.
template <class T, class KeyOf>
void StableSort(std::vector<T>& items, KeyOf key_of) {
  std::multimap<std::invoke_result_t<KeyOf, const T&>, T> sorted;
  for (T& item : items) {
    auto key = key_of(item);
    sorted.emplace(std::move(key), std::move(item));
  }
  items.clear();
  for (auto& [key, item] : sorted) items.push_back(std::move(item));
}

}  // namespace weir::pools
