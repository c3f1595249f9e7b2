// ---- Inputs that lag in model exchange ----
//
// Some importers set the inputs before they ask for the event indicators, but not before they ask
// for the rates. Their solvers would see a ramp as stairs. For them the rates read a straight line
// through each input, and an indicator makes an event where an input leaves its line. So the lines
// never differ by more than the tolerance from what has been set.

// How far an input is off its line, in tolerances.
static double departure(const fmu_snapshot* s, int i) {
  const fmu_lines* const l = &s->lines;
  const double rounding = 8 * DBL_EPSILON * fabs(l->slopes[i] * s->time) + least_size;
  return fabs(s->knobs[i] - l->starts[i] - l->slopes[i] * (s->time - l->starts[0])) /
         ldexp(s->rtol * l->largest[i] + rounding, 2 * l->haste);
}

// An importer that locates this event comes back from later times. Its probes give the new slopes:
// the nearer the better, while they stand clear of rounding.
static double line_indicator(fmu_snapshot* s) {
  fmu_lines* const l = &s->lines;
  double most = 0;
  for (int i = 1; l->lags && i < FMU_LINES; ++i) {
    l->largest[i] = fmax(l->largest[i], fabs(s->knobs[i]));
    most = fmax(most, departure(s, i));
  }
  if (s->time == l->set_at && s->time < l->probes[0][0] &&
      most > (isinf(l->probes[0][0]) ? 1 : 100)) {
    memcpy(l->probes[1], l->probes[0], sizeof l->probes[0]);
    memcpy(l->probes[0], s->knobs, sizeof l->probes[0]);
    l->probes[0][0] = s->time;
  }
  return 1 - most;
}

// At an event. With no probe, a line is level, and the input is held as the standard has it.
static void draw_lines(fmu_snapshot* s) {
  fmu_lines* const l = &s->lines;
  const double* const probe = l->probes[l->probes[0][0] > s->time ? 0 : 1];
  const double ahead = probe[0] - s->time;
  int has_bent = 0;
  for (int i = 1; i < FMU_LINES; ++i) {
    if (departure(s, i) > 0.5) {
      l->slopes[i] = ahead > 0 ? (probe[i] - s->knobs[i]) / ahead : 0;
      has_bent = l->lags;
    }
    l->starts[i] = s->knobs[i];
  }
  // Bends in quick succession are the importer's rounding, which the tolerance must outgrow.
  if (s->time - l->starts[0] > 1e-9 * s->span) {
    l->haste = 0;
  } else if (has_bent && l->haste < 10) {
    ++l->haste;
  }
  l->starts[0] = l->set_at = s->time;
  l->probes[0][0] = l->probes[1][0] = HUGE_VAL;
  l->lags = 0;
}

// Evaluates the rates at a time for which no input has been set. A line may leave their domain.
static void evaluate_on_lines(fmu_snapshot* s) {
  fmu_lines* const l = &s->lines;
  int is_level = 1;
  l->lags = 1;
  for (int i = 1; i < FMU_LINES; ++i) is_level &= l->slopes[i] == 0;
  if (!is_level) {
    memcpy(s->trial_knobs, s->knobs, sizeof s->knobs);
    for (int i = 1; i < FMU_LINES; ++i) s->trial_knobs[i] += l->slopes[i] * (s->time - l->set_at);
    apply_knobs(&s->sim.parameters, s->trial_knobs);
    evaluate_point(s);
    apply_knobs(&s->sim.parameters, s->knobs);
  }
  if (is_level || first_undefined(s->rate, STATES) >= 0) evaluate_point(s);
}
