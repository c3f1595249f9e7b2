//@ title
// Exported by Malkus. Do not compile it with -ffast-math, which drops the checks for NaN.

#include "model.h"

//@ if draws predictors
#include <float.h>
//@ end
#include <math.h>
//@ if predictors
#include <stddef.h>
//@ end
//@ if draws
#include <string.h>
//@ end

//@ operations

//@ functions
