#include "operator/kube/resource.h"

#include "base/text.h"

namespace weir::kube {

std::string Resource::CollectionPath(std::string_view ns) const {
  const bool grouped = api_version.find('/') != std::string_view::npos;
  return fmt::format("/{}/{}{}/{}", grouped ? "apis" : "api", api_version,
                     ns.empty() ? "" : "/namespaces/" + PercentEncode(ns), plural);
}

std::string Resource::ObjectPath(const Key& key) const {
  return CollectionPath(key.ns) + "/" + PercentEncode(key.name);
}

}  // namespace weir::kube
