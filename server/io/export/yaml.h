#pragma once

#include <string>

#include "malkus/v1/model.pb.h"

namespace malkus::exporter {

// One file that reads back as an equivalent model. Imports are written in place.
std::string ToYaml(const v1::Model& model);

}  // namespace malkus::exporter
