#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "malkus/v1/identification.pb.h"
#include "server/base/limits.h"
#include "server/language/varied.h"

namespace malkus::distill {

// A sentence for each input or parameter that varies with time and reaches what the run
// records, unless it is among the paths `listed` or the library's terms of time can make it up.
//
// A signal that moves the states unseen is absorbed by the other terms, and the fit may well
// reproduce this run, so no check of the data can be relied on to find it.
std::vector<std::string> DoubtUnlistedSignals(const v1::ModelSource& source,
                                              const v1::RunOptions& run,
                                              std::span<const language::VariedPath> varied,
                                              const std::set<std::string>& listed,
                                              const v1::TermLibrary& library,
                                              const base::Limits& limits);

}  // namespace malkus::distill
