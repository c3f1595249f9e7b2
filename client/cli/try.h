#pragma once

#include "absl/status/status.h"

// Returns from the calling function if a status is an error.
#define MALKUS_TRY(expression)                                           \
  do {                                                                   \
    if (absl::Status failed = (expression); !failed.ok()) return failed; \
  } while (false)

// The same for a StatusOr, whose value otherwise goes to `variable`.
#define MALKUS_TRY_ASSIGN(variable, expression) \
  do {                                          \
    auto outcome = (expression);                \
    if (!outcome.ok()) return outcome.status(); \
    (variable) = *std::move(outcome);           \
  } while (false)
