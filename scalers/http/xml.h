#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace pugi {
struct xml_node_struct;
class xml_document;  // NOLINT(readability-identifier-naming): pugixml's name
}  // namespace pugi

namespace weir::scalers::http {

// An element of an XML reply, or nothing. Names are matched without their namespace prefix,
// which services choose freely. Each element keeps its document alive.
class Xml {
 public:
  // Gives the document, whose one child is the root element. The error never quotes the text.
  static Result<Xml> Parse(std::string_view text);

  explicit operator bool() const { return node_ != nullptr; }
  // The first child of that name.
  Xml operator[](std::string_view name) const;
  std::vector<Xml> Children(std::string_view name) const;

  std::string Text() const;
  // The text as a whole number that is not negative.
  std::optional<double> Count() const;

 private:
  Xml At(pugi::xml_node_struct* node) const;

  std::shared_ptr<const pugi::xml_document> document_;
  pugi::xml_node_struct* node_ = nullptr;
};

}  // namespace weir::scalers::http
