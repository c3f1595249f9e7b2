//@ title
//
// Written by `malkus export --to c`. It prints the table that `malkus simulate` would:
//
//   cc -std=c99 -O2 *.c -lm -o run && ./run > run.csv

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "model.h"

// Row i lies (first + i*spacing)/scale after `base`. Where it can, that sums whole numbers, so that
// the times are the nearest to decimals. The last row lies at t_end.
//@ grid

static void print_header(void) {
  //@ header
}

// In the shortest form that reads back exactly.
static void print_number(double value, const char* before) {
  char text[32];
  for (int digits = 15; digits <= 17; ++digits) {
    snprintf(text, sizeof text, "%.*g", digits, value);
    if (strtod(text, NULL) == value) break;
  }
  printf("%s%s", before, text);
}

static int report(double t, const char* cause, const char* culprit) {
  fflush(stdout);
  fprintf(stderr, "the run failed at t = %.15g: %s%s%s\n", t, cause, *culprit ? "; see " : "",
          culprit);
  return EXIT_FAILURE;
}

int main(void) {
  static model_simulation sim;
  static double output[MODEL_OUTPUT_COUNT + 1];
  model_status status = model_start(&sim, &model_defaults, MODEL_T_START);
  print_header();
  for (long long row = 0; row <= last_row && status == MODEL_OK; ++row) {
    const double elapsed = row == last_row ? MODEL_SPAN : (double)row * spacing / scale;
    double t = row == last_row ? t_end : base + (first + (double)row * spacing) / scale;
    status = model_advance(&sim, elapsed);
    if (sim.elapsed < elapsed) t = sim.t_start + sim.elapsed;
    if (status != MODEL_OK && status != MODEL_STOPPED) break;
    model_outputs(&sim.parameters, t, sim.state, output);
    //@ if switches
    model_mix_outputs(&sim, output);
    //@ end
    for (int i = 0; i < MODEL_OUTPUT_COUNT; ++i) {
      if (!isfinite(output[i])) return report(t, "a recorded value is undefined or infinite", "");
    }
    print_number(t, "");
    for (int i = 0; i < MODEL_OUTPUT_COUNT; ++i) print_number(output[i], ",");
    putchar('\n');
  }
  if (status != MODEL_OK && status != MODEL_STOPPED) {
    return report(sim.t_start + sim.elapsed, model_message(status), sim.culprit);
  }
  //@ if predictors
  if (sim.unconverged > 0) fprintf(stderr, "warning: %lld ticks did not converge\n", sim.unconverged);
  //@ end
  if (fflush(stdout) == 0 && !ferror(stdout)) return EXIT_SUCCESS;
  perror("cannot write the rows");
  return EXIT_FAILURE;
}
