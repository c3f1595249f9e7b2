#pragma once

#include <vector>

#include "server/language/read/document.h"

namespace malkus::language {

// The YAML file of a PEtab problem, which names its other files. Each node is one such name.
struct PetabIndex {
  struct Part {
    Document::Node model;
    std::vector<Document::Node> conditions;
    std::vector<Document::Node> observables;
    std::vector<Document::Node> measurements;
  };

  std::vector<Document::Node> parameters;
  std::vector<Part> parts;

  std::vector<Document::Node> Tables() const;
};

bool IsPetabIndex(Document::Node root);

// After errors, it holds what could be read.
PetabIndex ReadPetabIndex(Document::Node root, Diagnostics& diagnostics);

}  // namespace malkus::language
