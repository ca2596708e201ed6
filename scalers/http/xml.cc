#include "scalers/http/xml.h"

#include <pugixml.hpp>

#include "base/json.h"
#include "base/text.h"

namespace weir::scalers::http {
namespace {

bool IsNamed(pugi::xml_node node, std::string_view name) {
  const std::string_view qualified = node.name();
  return qualified.substr(qualified.find(':') + 1) == name;
}

struct NestingLimit : pugi::xml_tree_walker {
  bool for_each(pugi::xml_node& node) override {
    return node.type() != pugi::node_element || depth() < kMaxNesting;
  }
};

}  // namespace

Result<Xml> Xml::Parse(std::string_view text) {
  auto document = std::make_shared<pugi::xml_document>();
  const pugi::xml_parse_result parsed = document->load_buffer(text.data(), text.size());
  if (!parsed) return Fail("not valid XML at byte {}", parsed.offset);
  NestingLimit limit;
  if (!document->traverse(limit)) return Fail("XML nested more than {} levels deep", kMaxNesting);
  Xml xml;
  xml.node_ = document->internal_object();
  xml.document_ = std::move(document);
  return xml;
}

Xml Xml::At(pugi::xml_node_struct* node) const {
  Xml xml = *this;
  xml.node_ = node;
  return xml;
}

Xml Xml::operator[](std::string_view name) const {
  const auto named = [name](pugi::xml_node child) { return IsNamed(child, name); };
  return At(pugi::xml_node(node_).find_child(named).internal_object());
}

std::vector<Xml> Xml::Children(std::string_view name) const {
  std::vector<Xml> children;
  for (const pugi::xml_node child : pugi::xml_node(node_)) {
    if (IsNamed(child, name)) children.push_back(At(child.internal_object()));
  }
  return children;
}

std::string Xml::Text() const { return pugi::xml_node(node_).text().get(); }

std::optional<double> Xml::Count() const {
  const std::optional<int64_t> count = ParseInteger(Trim(Text()));
  if (!count || *count < 0) return std::nullopt;
  return static_cast<double>(*count);
}

}  // namespace weir::scalers::http
