// ---- Nominal values ----
//
// They set the importer's absolute tolerances, so one that is too large loses its variable. A short
// and rough run shows what matters.

typedef struct {
  double start, size;  // The size is that of the start value, or how far it moves from that.
  double low, climb;   // Its least size so far, and how long it has taken to climb from there.
  double seed;         // A size that it has grown from, or 0.
} fmu_scale;

typedef struct {
  model_simulation sim;
  fmu_scale scales[STATES + 1];
} fmu_pilot;

// An error in a small population is multiplied as that grows, so its low point is what matters. A
// variable that is pushed off zero climbs at once, and keeps no memory of its low point.
static void watch_growth(fmu_scale* x, double y, double h, double span) {
  if (!(y * copysign(1, x->start) > x->low)) {
    x->low = y * copysign(1, x->start) > 0 ? fabs(y) : 0;
    x->climb = 0;
  } else if (fabs(y) < 100 * x->low) {
    if (fabs(y) > 3 * x->low) x->climb += h;
  } else if (x->climb > 1e-5 * span) {
    x->seed = x->low;
  }
}

// Leaves a size of 0 where there is only rounding.
static void fly(fmu_pilot* pilot) {
  model_simulation* const sim = &pilot->sim;
  double greatest = 0;
  sim->rtol = 1e-2;
  for (int n = 0; n < 1000 && sim->status == MODEL_OK && sim->work.t0 < sim->span; ++n) {
    const double h = sim->work.t1 - sim->work.t0;
    end_step(sim);
    for (int i = 0; i < STATES; ++i) {
      fmu_scale* const x = pilot->scales + i;
      // The first instants leave specks in variables that then stand still.
      if (n == 0 || sim->work.t0 < 1e-9 * sim->span) x->start = sim->work.y[i];
      x->size = fmax(x->size, fabs(sim->work.y[i] - x->start));
      greatest = fmax(greatest, x->size);
      watch_growth(x, sim->work.y[i], h, sim->span);
    }
    if (sim->status == MODEL_OK) take_step(sim, sim->span, 0);
  }
  for (int i = 0; i < STATES; ++i) {
    if (pilot->scales[i].size <= 1e-13 * fmin(greatest, 1e3) + least_size)
      pilot->scales[i].size = 0;
  }
}

// Each is at most 1. A variable that stands still may move with other inputs, and else it gets the
// least of the sizes.
static void find_nominals(fmu_snapshot* s, fmu_pilot* pilot) {
  double least = 1;
  memset(s->nominals, 0, sizeof s->nominals);
  for (int is_moved = 0, lacks_any = 1; is_moved <= (FMU_LINES > 1) && lacks_any; ++is_moved) {
    for (int i = 0; i < STATES; ++i)
      pilot->scales[i] = (fmu_scale){.size = s->start_sizes[i], .low = s->start_sizes[i]};
    pilot->sim = s->sim;
    for (int i = 0; i < SWITCHES; ++i) pilot->sim.work.switches[i].waits = 0;
    if (is_moved) {
      move_inputs(s, &pilot->sim.parameters);
      restart(&pilot->sim);
    }
    fly(pilot);
    lacks_any = 0;
    for (int i = 0; i < STATES; ++i) {
      const fmu_scale* const x = pilot->scales + i;
      if (s->nominals[i] > 0) continue;
      s->nominals[i] = fmin(x->seed > 0 ? fmax(x->seed, 1e-290) : x->size, 1);
      if (x->size > 0) least = fmin(least, x->size);
      lacks_any |= s->nominals[i] == 0;
    }
  }
  for (int i = 0; i < STATES; ++i) {
    if (s->nominals[i] == 0) s->nominals[i] = least;
  }
  s->has_nominals = 1;
}

static int get_nominals(fmu_instance* fmu, double* nominals, size_t count) {
  fmu_snapshot* const s = &fmu->now;
  if (count != STATES) return refuse(fmu, "the array has the wrong length");
  if (take_values(fmu) != FMU_FINE) return FMU_ERROR;
  if (!s->has_nominals && s->sim.atol == 0) {
    fmu_pilot* const pilot = malloc(sizeof *pilot);
    if (pilot == NULL) return refuse(fmu, "there is no memory for a trial run");
    find_nominals(s, pilot);
    free(pilot);
  }
  for (int i = 0; i < STATES; ++i)
    nominals[i] = s->has_nominals ? s->nominals[i] : MODEL_ATOL / MODEL_RTOL;
  return FMU_FINE;
}
