#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "server/io/export/c/function.h"

// Predictive controllers in C: the server's own optimiser, and the functions that it calls.
namespace malkus::exporter {

// The optimiser, which a file needs once. It must include <float.h> and <stddef.h>.
std::string COptimiser(const CSymbols& symbols);

// What the function for one predictor is given, and where it finds its memory.
struct CPlanSite {
  CFunction::Kind kind = CFunction::Kind::kPlain;
  std::vector<std::string> arguments;  // After `par`.
  std::string plan;
  std::string work;        // If empty, the function has its own.
  std::string iterations;  // Where their number goes, if anywhere.
};

// Writes `static int mpc_plan_NUMBER`, which rewrites the plan and returns the optimiser's status.
std::string CPredictor(CSymbols& symbols, std::size_t number, const CPlanSite& site);

}  // namespace malkus::exporter
