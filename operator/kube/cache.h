#pragma once

#include <algorithm>
#include <concepts>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "operator/kube/reflector.h"

namespace weir::kube {

// The objects of a Scope, each reduced to a T and kept up to date. It starts at once, and keeps
// retrying whatever goes wrong. Its callbacks never run inside the constructor, and must not
// destroy it.
template <class T>
class Cache {
 public:
  struct Entry {
    size_t uid_hash;
    T value;
  };
  using Entries = std::map<Key, Entry>;

  // Runs on other threads, perhaps just after the Cache has gone, so it must be pure and own what
  // it captures. An object that gives nullopt is treated as absent.
  using Project = std::function<std::optional<T>(JsonView object)>;
  // Runs on the Loop after the cache has changed. Null means absent. The same name with a new UID
  // is a deletion and then an addition. A T that compares equal to the last is not a change.
  using OnChange = std::function<void(const Key&, const T* before, const T* after)>;

  // `on_state` is called when synced() or error() changes.
  Cache(Client& client, const Scope& scope, Project project, OnChange on_change,
        std::function<void()> on_state = {})
      : on_change_(std::move(on_change)),
        reflector_(client, scope,
                   {.project =
                        [project = std::move(project)](JsonView object) {
                          std::optional<T> value = project(object);
                          return value ? std::make_shared<T>(std::move(*value)) : nullptr;
                        },
                    .apply = [this](Reflector::Item item) { Apply(std::move(item)); },
                    .replace = [this](auto items) { Replace(std::move(items)); },
                    .on_state = std::move(on_state)}) {}

  // True once a complete list has been published, OnChange calls included.
  bool synced() const { return reflector_.synced(); }
  // The last failure, for as long as listing or watching does not work.
  const std::optional<ApiError>& error() const { return reflector_.error(); }

  const T* Find(const Key& key) const {
    auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : &found->second.value;
  }
  size_t size() const { return entries_.size(); }

  // In key order: `for (const auto& [key, value] : cache)`.
  struct Iterator {
    Entries::const_iterator at;

    std::pair<const Key&, const T&> operator*() const { return {at->first, at->second.value}; }
    void operator++() { ++at; }
    bool operator==(const Iterator&) const = default;
  };
  Iterator begin() const { return {entries_.begin()}; }
  Iterator end() const { return {entries_.end()}; }

 private:
  void Apply(Reflector::Item item) {
    T* value = static_cast<T*>(item.value.get());
    if (auto old = entries_.find(item.key); old != entries_.end()) {
      if (value == nullptr || old->second.uid_hash != item.uid_hash) {
        Remove(old);
      } else {
        if constexpr (std::equality_comparable<T>) {
          if (old->second.value == *value) return;
        }
        const T before = std::exchange(old->second.value, std::move(*value));
        Notify(old->first, &before, &old->second.value);
        return;
      }
    }
    if (value == nullptr) return;
    auto added = entries_.emplace(std::move(item.key), Entry{item.uid_hash, std::move(*value)});
    Notify(added.first->first, nullptr, &added.first->second.value);
  }

  void Replace(std::vector<Reflector::Item> items) {
    for (auto next = entries_.begin(); next != entries_.end();) {
      auto entry = next++;
      if (!std::ranges::binary_search(items, entry->first, {}, &Reflector::Item::key)) {
        Remove(entry);
      }
    }
    for (Reflector::Item& item : items) Apply(std::move(item));
  }

  void Remove(Entries::iterator entry) {
    const auto removed = entries_.extract(entry);
    Notify(removed.key(), &removed.mapped().value, nullptr);
  }

  void Notify(const Key& key, const T* before, const T* after) {
    if (on_change_) on_change_(key, before, after);
  }

  Entries entries_;
  OnChange on_change_;
  Reflector reflector_;
};

}  // namespace weir::kube
