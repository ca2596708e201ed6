#pragma once

// The manifests that `weir check` and `weir import` are given.

#include <memory>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/yaml.h"

namespace weir::cli {

struct Document {
  std::string file;
  std::shared_ptr<const Json> json;
  Place place;
};

struct Input {
  struct Unreadable {
    std::string file;
    std::string problem;
  };

  std::vector<Document> documents;  // a List's items stand in its place; none is empty
  std::vector<Unreadable> unreadable;
};

// Each path is a file, "-" for standard input, or a folder, of which every .yaml, .yml and .json
// file is read, at any depth.
Input ReadInput(const std::vector<std::string>& paths);

}  // namespace weir::cli
