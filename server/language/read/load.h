#pragma once

#include <span>
#include <string>

#include "malkus/v1/model.pb.h"
#include "server/language/diagnostics.h"
#include "server/language/varied.h"

namespace malkus::language {

using NameSet = absl::flat_hash_set<std::string>;

// What a run gives values to. psymple's files leave some definitions to it.
struct RunNames {
  NameSet paths;
  NameSet functions;
};

// Whether an entry of Overrides.set replaces a function, as `f(x)` does. Load() applies those.
inline bool SetsFunction(const v1::Definition& set) { return set.name().ends_with(')'); }

// The source's own message, or `storage` after the source's text has been read into it. After
// errors, it holds what could be read, or is null. The diagnostics refer to its parts by address.
const v1::Model* Load(const v1::ModelSource& source, v1::Model& storage, Diagnostics& diagnostics,
                      const v1::Overrides& overrides = {}, std::span<const VariedPath> varied = {});

// Reads one of Builtins(). If there is none of that name, it reports nothing.
bool LoadBuiltin(const std::string& name, v1::Model& model, Diagnostics& diagnostics);

}  // namespace malkus::language
