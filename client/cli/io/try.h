#pragma once

#include "absl/status/status.h"

// Returns from the calling function if a status is an error.
#define MALKUS_TRY(expression)                                           \
  do {                                                                   \
    if (absl::Status failed = (expression); !failed.ok()) return failed; \
  } while (false)

// The same for a StatusOr, whose value otherwise goes to `target`, which may be a declaration.
#define MALKUS_TRY_ASSIGN(target, expression) MALKUS_TRY_AT(__LINE__, target, expression)
#define MALKUS_TRY_AT(line, target, expression) MALKUS_TRY_NUMBERED(line, target, expression)
#define MALKUS_TRY_NUMBERED(line, target, expression)       \
  auto outcome_##line = (expression);                       \
  if (!outcome_##line.ok()) return outcome_##line.status(); \
  target = *std::move(outcome_##line)
