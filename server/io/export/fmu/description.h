#pragma once

#include <string>
#include <vector>

#include "malkus/v1/model.pb.h"
#include "server/io/export/c/symbols.h"
#include "server/io/export/fmu/interface.h"

namespace malkus::exporter {

// What the XML must know of the C.
struct FmuCode {
  int version = 0;
  std::string identifier;
  std::string token;
  std::vector<CLabel> indicators;
};

// modelDescription.xml. The model's `simulation` becomes the default experiment.
std::string ModelDescription(const v1::Model& model, const FmuInterface& shown,
                             const FmuCode& code);

// sources/buildDescription.xml, which only FMI 3 has.
std::string BuildDescription(const FmuCode& code);

}  // namespace malkus::exporter
