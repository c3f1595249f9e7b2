#pragma once

#include <string>
#include <string_view>

#include "server/language/flatten/network.h"

namespace malkus::language {

// The path of the root as a component.
inline constexpr std::string_view kRootPath = ".";

// Whether a path is that of a component, or of something in it.
bool IsWithin(std::string_view path, std::string_view component);

// Fills Network::cut, so that the component's formulas read nothing that the rest of the model
// computes, and makes its outputs the columns. Reports a wrong path, and a variable whose rate the
// component shares with the rest.
void CutAround(const std::string& component, Plans& plans, Network& network,
               Diagnostics& diagnostics);

}  // namespace malkus::language
