#pragma once

#include <string>

#include "server/language/flatten/network.h"

namespace malkus::language {

// Moves an error from the text of a standard block to the value that the user gave it, or else to
// its `use`. The message then names the block, and describes the input.
void BlameUserOfBlock(const Network& network, Place& place, std::string& path,
                      std::string& message);

}  // namespace malkus::language
