#pragma once

#include <string>

#include "server/language/plan/plan.h"

namespace malkus::language {

// Plans a model's parameters, functions, tables and imports, and lists its submodels. `path` is
// that of the import, for messages.
const Module& PlanModule(const v1::Model& model, const std::string& path, int depth, Plans& plans,
                         Diagnostics& diagnostics);

// A parameter or time, else an invalid reference.
Reference FindShared(const Module& module, std::string_view name);

// Offers the names of the module's parameters and of its time.
void ConsiderShared(const Module& module, Nearest& nearest);

}  // namespace malkus::language
