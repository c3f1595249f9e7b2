#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "server/analysis/identify/validate/validation.h"

namespace malkus::identify {

enum class Grade : std::uint8_t { kBad, kDoubtful, kGood };

struct Verdict {
  Grade grade = Grade::kGood;        // The worst of any check.
  std::vector<std::string> reasons;  // The gravest first.
};

// `doubts` are the fit's own, each of which denies the grade kGood.
Verdict Judge(const Evidence& evidence, std::span<const std::string> names,
              std::span<const std::string> doubts);

}  // namespace malkus::identify
