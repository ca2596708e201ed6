#pragma once

// Azure resources, as ARM templates and `az` write them.

#include <optional>
#include <string>
#include <vector>

#include "operator/convert/draft.h"

namespace weir::convert {

struct AzureResource {
  std::string type;  // in lower case
  std::string name;
  Json json;
  std::vector<std::string> defaults;  // the template parameters whose default values it took
};

bool IsAzures(JsonView document);

// One resource, or all of a template's with their expressions worked out. An expression that needs
// more than the template holds stays as it is written, and so does any in a secret's value.
std::vector<AzureResource> ReadAzure(const Source& source);

bool IsExpression(std::string_view text);

// A part of a resource. Reading a value uses it up, so that whatever nobody read can be reported.
// Keys match in any case, as in Azure.
class Field {
 public:
  Field(Json* json, std::string path, Draft& draft);

  explicit operator bool() const { return json_ != nullptr && !json_->is_null(); }
  Field operator[](std::string_view key) const;
  std::vector<Field> Items() const;
  std::vector<std::string> Keys() const;
  const std::string& path() const { return path_; }

  // A value of the wrong type, or an expression, is noted as something to fix.
  std::string Text() const;
  std::optional<int64_t> Count() const;
  Json Take() const;

  // The paths of the values that are left.
  void ListUnread(std::vector<std::string>& paths) const;

 private:
  Json* json_;
  std::string path_;
  Draft* draft_;
};

// Lower case, with a dash for whatever else a name may not have.
std::string KubernetesName(std::string_view text);

}  // namespace weir::convert
