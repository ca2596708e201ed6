#pragma once

// What the converters write into.

#include <algorithm>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "operator/convert/convert.h"

namespace weir::convert {

// One thing from the input, and what became of it.
struct Draft {
  std::string subject;
  std::vector<Json> objects;
  std::vector<Note> notes;

  void Tell(std::string text, std::string command = "") {
    Add({std::move(text), std::move(command)});
  }
  void Demand(std::string text) { Add({.text = std::move(text), .must_fix = true}); }

 private:
  void Add(Note note) {
    constexpr size_t kRecent = 64;  // a repeat comes soon, and a huge input must stay linear
    const auto recent = notes.end() - static_cast<ptrdiff_t>(std::min(notes.size(), kRecent));
    if (std::ranges::count(recent, notes.end(), note.text, &Note::text) == 0) {
      notes.push_back(std::move(note));
    }
  }
};

// For a name from the input in a command that the user may paste.
std::string ShellWord(std::string_view text);

// What an Azure identity needs before the operator can act as it.
inline constexpr std::string_view kFederateCommand =
    "az identity federated-credential create --name weir --identity-name IDENTITY \\\n"
    "  --resource-group GROUP --issuer CLUSTER_OIDC_ISSUER \\\n"
    "  --subject system:serviceaccount:weir-system:weir --audiences api://AzureADTokenExchange";

}  // namespace weir::convert
