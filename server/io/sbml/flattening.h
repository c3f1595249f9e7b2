#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"

class SBase;
class SBMLDocument;

namespace malkus::sbml {

// libSBML's flattening of submodels loses some of their meaning. It lets a local parameter capture
// an id that comes from an outer model, drops a submodel's conversionFactor, and converts time
// neither in rateOf nor in functions. So each document is first written in a form that survives.
class FlatteningMends {
 public:
  // Each document of the hierarchy must be surveyed before any is mended.
  void Survey(SBMLDocument& document, bool is_outermost);
  void Mend(SBMLDocument& document) const;
  static void Finish(SBMLDocument& flat);
  // Whether time is converted, and a function that may be in a submodel reads it.
  bool is_beyond_mending() const { return converts_time_ && has_timed_function_; }

 private:
  absl::flat_hash_set<std::string> named_metaids_;  // By deletions, replacements and ports.
  bool converts_time_ = false;
  bool has_timed_function_ = false;
};

// The id that the file gives a local parameter.
std::string_view LocalIdOf(const SBase& parameter);

// All that is within it, at any depth.
std::vector<SBase*> ElementsOf(SBase& parent);

}  // namespace malkus::sbml
