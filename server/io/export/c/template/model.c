//@ title
//
//@ if host
// Written by `malkus export --to fmu`. It has the model's C export, and then the FMI functions.

// Instances on several threads share no memory.
#ifdef _MSC_VER
#define PER_THREAD __declspec(thread)
#else
#define PER_THREAD __thread
#endif

// Another FMU in the same process may have the same names.
#if defined __GNUC__ && !defined _WIN32
#pragma GCC visibility push(hidden)
#endif
//@ header
#if defined __GNUC__ && !defined _WIN32
#pragma GCC visibility pop
#endif
//@ else
// Written by `malkus export --to c`. It has three parts: what the equations build on, the
// equations, and a solver that is the same for every model.

#include "model.h"
//@ end

#include <float.h>
#include <math.h>
#include <stddef.h>
#include <string.h>

// ---- Switches and operations ----

// A mode is the sign of the guard, its floor, or how many of some points it has passed.
enum { CELLS_SIGN, CELLS_WHOLE, CELLS_POINTS };

// With no atol, a variable that has never been larger than this counts as zero.
static const double least_size = 1e-100;

typedef model_range range;

static range range_of(double low, double high, double hidden) {
  const range x = {low, high, hidden};
  return x;
}

// The same, widened by one rounding.
static range rounded(double low, double high, double hidden) {
  const double width = high > low ? high - low : 0;
  return range_of(low * (low < 0 ? 1 + DBL_EPSILON : 1 - DBL_EPSILON),
                  high * (high < 0 ? 1 - DBL_EPSILON : 1 + DBL_EPSILON),
                  hidden < width ? hidden : width);
}

// A name, and how many numbers in a row it stands for. A list ends with a count of 0.
typedef struct {
  const char* text;
  int count;
} labelled;

//@ labels

static const char* label(const labelled* list, int number) {
  while (list->count > 0 && number >= list->count) number -= list++->count;
  return list->text;
}

static void fail(model_simulation* sim, model_status status, const char* culprit) {
  if (sim->status != MODEL_OK) return;
  sim->status = status;
  sim->culprit = culprit;
}

// A guard within `band` of a border counts as on it.
static double cell_of(int cells, const double* points, int count, double guard, double band) {
  if (isnan(guard)) return guard;
  if (cells == CELLS_SIGN) return guard > band ? 1 : guard < -band ? -1 : 0;
  if (cells == CELLS_WHOLE) return floor(guard + fmin(band, 0.25));
  int passed = 0;
  while (passed < count) {
    const int middle = (passed + count) / 2;
    if (points[middle] <= guard + band) {
      passed = middle + 1;
    } else {
      count = middle;
    }
  }
  return passed;
}

// How far inside its cell a switch's guard would be at that value.
static double depth_of(const model_switch* s, double guard) {
  return fmin(guard - s->low, s->high - guard);
}

static void enter(model_switch* s, double mode) {
  s->mode = mode;
  s->wall = 0;
  if (isnan(mode)) {
    s->low = s->high = mode;
  } else if (s->cells == CELLS_SIGN) {
    s->low = mode < 0 ? -HUGE_VAL : 0;
    s->high = mode > 0 ? HUGE_VAL : 0;
  } else if (s->cells == CELLS_WHOLE) {
    s->low = mode;
    s->high = mode + 1;
  } else {
    s->low = mode == 0 ? -HUGE_VAL : s->points[(int)mode - 1];
    s->high = mode == s->point_count ? HUGE_VAL : s->points[(int)mode];
  }
  s->first_depth = s->peak = fmax(0, depth_of(s, s->guard));
}

//@ operations

// ---- The model ----

//@ equations

void model_rates(const model_parameters* par, double t, const double* state, double* rate) {
  dynamics(par, t, state, NULL, rate, NULL);
}
//@ if switches

void model_outputs(const model_parameters* par, double t, const double* state, double* output) {
  outputs(par, t, state, NULL, output);
}
//@ end
