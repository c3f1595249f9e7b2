#pragma once

#include "translation.pb.h"

namespace malkus::sbml {

// Has libSBML read the files and flatten their hierarchy, and lowers the result to a Model message.
// One thread at a time may call it.
Translation Translate(const Request& request);

}  // namespace malkus::sbml
