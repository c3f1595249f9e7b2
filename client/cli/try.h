#pragma once

#include "absl/status/status.h"

// Returns from the calling function if a status is an error.
#define MALKUS_TRY(expression)                                           \
  do {                                                                   \
    if (absl::Status failed = (expression); !failed.ok()) return failed; \
  } while (false)
