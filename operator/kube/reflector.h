#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "operator/kube/client.h"
#include "operator/kube/resource.h"

namespace weir::kube {

// Which objects to follow. An empty namespace or selector does not narrow them.
struct Scope {
  Resource resource;
  std::string ns;
  std::string label_selector;
  std::string field_selector;
};

// Lists and then watches a Scope for as long as it lives. This is the half of Cache that does not
// depend on the cached type.
class Reflector {
 public:
  struct Item {
    Key key;
    size_t uid_hash = 0;
    std::shared_ptr<void> value;  // what `project` made; null when the object is gone
  };

  // All but `project` are called on the Loop.
  struct Store {
    std::function<std::shared_ptr<void>(JsonView object)> project;
    std::function<void(Item)> apply;
    std::function<void(std::vector<Item>)> replace;  // a complete list, sorted by key
    std::function<void()> on_state;
  };

  Reflector(Client& client, const Scope& scope, Store store);
  ~Reflector();

  bool synced() const;
  const std::optional<ApiError>& error() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir::kube
