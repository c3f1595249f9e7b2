#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "malkus/v1/model.pb.h"
#include "server/language/flatten/network.h"

namespace malkus::calibrate {

// Finds the parts of a model that belong to one instance alone. Where instances share a submodel or
// an import, the one that is asked for gets a copy of its own.
class ModelEditor {
 public:
  // `model` is a copy of the message that the network was made from.
  ModelEditor(v1::Model& model, const language::Network& network);

  // Its entry under `children`, or the root.
  v1::Component& Entry(int instance);
  // What holds its ports: that entry, or what the entry uses.
  v1::Component& Body(int instance) { return *Own(instance).body; }
  // The model whose parameters it reads. Only an instance that owns them has it to itself.
  v1::Model& Module(int instance) { return *Own(instance).module; }

  // language::kNone for the root.
  int Parent(int instance) const { return parents_[instance]; }

 private:
  struct Parts {
    v1::Model* module = nullptr;
    v1::Component* body = nullptr;
  };

  Parts Own(int instance);
  Parts OwnImport(const language::Plan& plan, v1::Model& importer, v1::Component& entry);

  const language::Network& network_;
  std::vector<int> parents_;
  std::vector<Parts> parts_;
  // For each submodel and import: how many instances use it, and have no copy yet.
  absl::flat_hash_map<const void*, int> users_;
};

}  // namespace malkus::calibrate
