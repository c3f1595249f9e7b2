// ---- Finding where a guard leaves its cell ----

static int is_outside(const model_switch* s, double guard) {
  //@ if host
  if (s->waits && s->low == s->high) return 0;
  //@ end
  if (s->surface) return 0;
  if (isnan(guard) || isnan(s->mode)) return !isnan(guard) || !isnan(s->mode);
  return guard < s->low - s->slack || guard > s->high + s->slack;
}

// cos(pi*k/8). An interval is sampled at its nine Chebyshev points.
static const double cosines[9] = {1, 0.9238795325112867,  0.7071067811865476,  0.3826834323650898,
                                  0, -0.3826834323650898, -0.7071067811865476, -0.9238795325112867,
                                  -1};

// Whether a guard can be trusted to do nothing between its samples: its Chebyshev series has
// converged, and either keeps clear of the borders or is monotonic.
static int is_resolved(const model_switch* s) {
  int finite = 0;
  if (s->surface) return 1;
  for (int k = 0; k < 9; ++k) finite += isfinite(s->samples[k]) ? 1 : 0;
  if (finite < 9) return finite == 0;
  double series[9], variation = 0, bend = 0;
  for (int j = 0; j < 9; ++j) {
    series[j] = 0;
    for (int k = 1; k < 9; ++k) {
      const int turn = j * k % 16;
      const double term = (s->samples[k] - s->samples[0]) * cosines[turn > 8 ? 16 - turn : turn];
      series[j] += term / (k == 8 ? 8 : 4) / (j % 8 == 0 ? 2 : 1);
    }
    if (j > 0) variation += fabs(series[j]);
    if (j > 1) bend += j * j * fabs(series[j]);
  }
  const double noise = 16 * DBL_EPSILON * s->size + 4 * s->noise;
  const double tail = fabs(series[7]) + fabs(series[8]);
  if (variation <= noise) return 1;
  if (tail > 1e-4 * variation + noise) return 0;
  return depth_of(s, s->samples[0] + series[0]) > variation + tail || fabs(series[1]) > bend;
}

// Samples the guards on an interval. False if it is too long to tell what they do.
static int survey(model_simulation* sim, double from, double to) {
  model_switch* const switches = sim->work.switches;
  for (int k = 8; k >= 0; --k) {
    look_at(sim, k == 8 ? to : from + (to - from) * (1 - cosines[k]) / 2);
    for (int i = 0; i < guard_count(sim); ++i) switches[i].samples[k] = switches[i].guard;
  }
  // What cannot be resolved within an instant is rounding.
  if (to - from <= blink(sim, fabs(sim->t_start) + to)) return 1;
  for (int i = 0; i < guard_count(sim); ++i) {
    if (!is_resolved(switches + i)) return 0;
  }
  return 1;
}

// Has each switch whose guard rests on a border take the border's own mode.
static int find_resting(model_simulation* sim) {
  int found = 0;
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = sim->work.switches + i;
    int rests = !s->surface && sim->work.t0 > s->rested_at + 8 * blink(sim, sim->work.t0);
    for (int k = 1; k < 9; ++k) rests = rests && s->samples[k] == s->samples[0];
    if (!rests) continue;
    s->next_mode = cell_of(s->cells, s->points, s->point_count, s->samples[0], s->slack);
    if (s->next_mode == s->mode) continue;
    s->rested_at = sim->work.t0;
    found = s->forced = 1;
  }
  return found;
}

// The first time at which a guard is outside its cell, given that none is at `inside`.
static double locate(model_simulation* sim, double inside, double outside) {
  model_switch* const switches = sim->work.switches;
  while (outside - inside > blink(sim, outside) / 8) {
    const double middle = inside + (outside - inside) / 2;
    int crossed = 0;
    look_at(sim, middle);
    for (int i = 0; i < guard_count(sim); ++i)
      crossed |= is_outside(switches + i, switches[i].guard);
    *(crossed ? &outside : &inside) = middle;
  }
  // A smooth guard that leaves zero has done so from the start, though rounding hid that.
  look_at(sim, outside);
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = switches + i;
    if (s->cells != CELLS_SIGN || s->mode != 0 || !is_outside(s, s->guard)) continue;
    s->next_mode = cell_of(CELLS_SIGN, NULL, 0, s->guard, 0);
    s->forced = 1;
    outside = sim->work.t0;
  }
  return outside;
}

// The first of the samples at which a guard is outside its cell, or 9.
static int first_crossed(model_simulation* sim) {
  for (int k = 0; k < 9; ++k) {
    for (int i = 0; i < guard_count(sim); ++i) {
      model_switch* const s = sim->work.switches + i;
      if (is_outside(s, s->samples[k])) return k;
      s->peak = fmax(s->peak, depth_of(s, s->samples[k]));
    }
  }
  return 9;
}

// Ends the step at its first crossing, if it has one.
static void find_crossing(model_simulation* sim) {
  const double t0 = sim->work.t0;
  const double t1 = sim->work.t1;
  double from = t0, width = t1 - t0;
  for (int round = 0; from < t1; ++round) {
    const double to = width >= t1 - from ? t1 : from + width;
    if (round >= 1000 && from > t0) {
      sim->work.t1 = from;
      sim->work.ends_at_instant = 0;
      return;
    }
    const int resolved = survey(sim, from, to);
    const int rests = round == 0 && find_resting(sim);
    if (!resolved && !rests) {
      width = (to - from) / 2;
      continue;
    }
    const int k = rests ? 0 : first_crossed(sim);
    if (k < 9) {
      const double half = (to - from) / 2;
      sim->work.t1 =
          k == 0 ? from
                 : locate(sim, from + half * (1 - cosines[k - 1]), from + half * (1 - cosines[k]));
      sim->work.ends_at_instant = 1;
      return;
    }
    for (int i = 0; i < SWITCHES; ++i) {
      model_switch* const s = sim->work.switches + i;
      if (s->peak > 4 * fmax(s->first_depth, s->slack)) s->slack = 0;
    }
    from = to;
    width *= 2;
  }
}
