// ---- Delays ----
//
// A delay keeps its signal as a ring of pieces, at most one for each step. A piece is the
// polynomial through nine samples, and holds until the next begins. Where the signal jumps or
// kinks, a new *stretch* of pieces begins. A delay keeps to one stretch over a step, as a switch
// keeps to its mode, and its arrival at the next is an instant.

// The order of a piece is that of the derivative which jumps as it begins. From this on, none
// counts.
enum { TAPS = MODEL_DELAY_COUNT, SMOOTH = 5 };

static model_piece* piece_of(model_delay* d, int number) {
  return d->pieces + (d->oldest + number) % MODEL_HISTORY;
}

// By the barycentric formula. A piece of no length is constant.
static double value_of(const model_piece* p, double t) {
  if (p->length == 0) return p->samples[0];
  const double x = 1 - 2 * fmin(fmax((t - p->origin) / p->length, 0), 1);
  double above = 0, below = 0;
  for (int k = 0; k < 9; ++k) {
    if (x == cosines[k]) return p->samples[k];
    const double weight = (k % 8 == 0 ? 0.5 : k % 2 == 0 ? 1 : -1) / (x - cosines[k]);
    above += weight * (p->samples[k] - p->samples[0]);
    below += weight;
  }
  return p->samples[0] + above / below;
}

// The number of the last piece that has begun by that time, or 0.
static int piece_at(model_delay* d, double t) {
  int first = 0, last = d->count - 1;
  while (first < last) {
    const int middle = (first + last + 1) / 2;
    if (piece_of(d, middle)->from <= t) {
      first = middle;
    } else {
      last = middle - 1;
    }
  }
  return first;
}

// The same within the present stretch.
static int piece_in_stretch(model_delay* d, double t) {
  int number = piece_at(d, fmin(fmax(t, d->low), d->high));
  while (number > 0 && piece_of(d, number)->from >= d->high) --number;
  return number;
}

static int is_early(const model_delay* d) { return d->low < 0; }

static double recall(model_delay* d, double t) {
  return is_early(d) ? 0 : isnan(t) ? t : value_of(piece_of(d, piece_in_stretch(d, t)), t);
}

// Sets the delayed values for that time. True if one has changed.
static int look_back(model_simulation* sim, double t) {
  int has_changed = 0;
  for (int i = 0; i < TAPS; ++i) {
    model_delay* const d = sim->work.delays + i;
    const double value = recall(d, t - d->lag);
    has_changed |= fabs(value - sim->work.full[DELAYED + i]) > 16 * DBL_EPSILON * fabs(value) ||
                   sim->work.full[EARLY + i] != is_early(d);
    sim->work.full[DELAYED + i] = value;
    sim->work.full[EARLY + i] = is_early(d);
  }
  return has_changed;
}

// True if a lag has changed.
static int take_lags(model_simulation* sim, const double* rate) {
  int has_changed = 0;
  for (int i = 0; i < TAPS; ++i) {
    double* const lag = &sim->work.delays[i].lag;
    has_changed |= *lag != rate[EARLY + i] && !(isnan(*lag) && isnan(rate[EARLY + i]));
    *lag = rate[EARLY + i];
  }
  return has_changed;
}

// A time this near the end of a stretch counts as past it.
static double margin_of(const model_delay* d, double t) {
  return 64 * DBL_EPSILON * fmax(t, fabs(d->lag));
}

// The error allowed in a piece of that size and slope. The times of its samples are rounded too.
static double piece_tolerance(const model_simulation* sim, const model_delay* d, double size,
                              double slope) {
  size = fmax(size, 1e-6 * d->largest);
  return fmax(share_of_tolerance * tolerance(sim, size), 64 * DBL_EPSILON * size) +
         16 * DBL_EPSILON * sim->work.t0 * slope + least_size;
}

// Makes one piece of the last two, up to that time, if it agrees with both. They must be of a like
// length, so that no value is resampled often.
static int merge_pieces(const model_simulation* sim, model_delay* d, double end) {
  if (d->count < 2) return 0;
  model_piece* const first = piece_of(d, d->count - 2);
  const model_piece* const second = piece_of(d, d->count - 1);
  if (second->order < SMOOTH || second->origin - first->origin > 2 * (end - second->origin))
    return 0;
  model_piece whole = *first;
  whole.length = end - first->origin;
  int is_constant = 1;
  for (int k = 1; k < 9; ++k) {
    const double t = whole.origin + whole.length * (1 - cosines[k]) / 2;
    whole.samples[k] = value_of(t < second->origin ? first : second, t);
    is_constant = is_constant && whole.samples[k] == whole.samples[0];
  }
  if (is_constant) whole.length = 0;
  for (int half = 0; half < 2; ++half) {
    const model_piece* const p = half == 0 ? first : second;
    const double span = (half == 0 ? second->origin : end) - p->origin;
    double size = 0, motion = 0, miss = 0;
    for (int k = 0; k < 9; ++k) {
      const double t = p->origin + span * (1 - cosines[k]) / 2, value = value_of(p, t);
      size = fmax(size, fabs(value));
      motion = fmax(motion, fabs(value - p->samples[0]));
      miss += fabs(value_of(&whole, t) - value);
    }
    if (!(miss <= piece_tolerance(sim, d, size, motion / span))) return 0;
  }
  *first = whole;
  --d->count;
  return 1;
}

// A variable can leave zero only at an instant, so a signal that does begins a stretch, however
// smoothly it sets off.
static void note_onset(model_delay* d) {
  if (d->count < 2) return;
  const model_piece* const before = piece_of(d, d->count - 2);
  model_piece* const last = piece_of(d, d->count - 1);
  if (last->order < SMOOTH || last->length == 0 || before->length > 0 || before->samples[0] != 0)
    return;
  last->order = SMOOTH - 1;
  d->high = fmin(d->high, last->from);
}

static model_piece* begin_piece(const model_simulation* sim, model_delay* d, double from) {
  note_onset(d);
  while (merge_pieces(sim, d, sim->work.t0)) continue;
  if (d->count == MODEL_HISTORY) {
    d->oldest = (d->oldest + 1) % MODEL_HISTORY;
    --d->count;
  }
  model_piece* const p = piece_of(d, d->count++);
  p->from = from;
  p->origin = sim->work.t0;
  p->order = SMOOTH;
  return p;
}

// Has each history reach the present time, with the signals among those rates.
static void note_signals(model_simulation* sim, const double* rate, int at_instant) {
  const double t = sim->work.t0;
  for (int i = 0; i < TAPS; ++i) {
    model_delay* const d = sim->work.delays + i;
    const double value = rate[DELAYED + i];
    model_piece* p = d->count == 0 ? NULL : piece_of(d, d->count - 1);
    if (p != NULL && is_stepwise[i] && value == p->samples[0]) continue;
    if (p == NULL || p->origin != t) p = begin_piece(sim, d, at_instant ? sim->work.instant : t);
    p->length = 0;
    p->samples[0] = value;
    if (isfinite(value)) d->largest = fmax(d->largest, fabs(value));
    if (!at_instant) continue;
    const int jumps =
        d->count == 1 || is_stepwise[i] ||
        !(fabs(value - value_of(piece_of(d, d->count - 2), t)) <= 8 * tolerance(sim, d->largest));
    if (jumps || sim->work.order < p->order) p->order = jumps ? 0 : sim->work.order;
  }
}

// Puts each delay into the stretch that it has reached. What arrives passes into the rates, and so
// into one derivative more of the state. True if that makes the instant rougher.
static int arrive(model_simulation* sim) {
  const int order_before = sim->work.order;
  for (int i = 0; i < TAPS; ++i) {
    model_delay* const d = sim->work.delays + i;
    const double t = sim->work.t0 - d->lag + margin_of(d, sim->work.t0);
    int first = piece_at(d, t), next = first + 1;
    while (first > 0 && piece_of(d, first)->order == SMOOTH) --first;
    while (next < d->count && piece_of(d, next)->order == SMOOTH) ++next;
    const model_piece* const p = piece_of(d, first);
    const int order = t < d->low ? 1 : t >= 0 && p->from > d->low ? p->order + 1 : SMOOTH;
    if (order < sim->work.order) sim->work.order = order;
    d->low = t >= 0 ? p->from : -HUGE_VAL;
    d->high = !(t >= 0) ? 0 : next < d->count ? piece_of(d, next)->from : HUGE_VAL;
  }
  return sim->work.order < order_before;
}

static void check_delays(model_simulation* sim, double t, const double* rate) {
  for (int i = 0; i < TAPS; ++i) {
    model_delay* const d = sim->work.delays + i;
    const double margin = margin_of(d, t), oldest = piece_of(d, 0)->from;
    d->longest = fmax(d->longest, d->lag);
    const model_status status = !isfinite(d->lag + rate[DELAYED + i])       ? MODEL_UNDEFINED
                                : d->lag < -margin - sim->rtol * d->longest ? MODEL_NEGATIVE_DELAY
                                : !is_early(d) && t - d->lag + 4 * margin < oldest ? MODEL_FORGOTTEN
                                                                                   : MODEL_OK;
    if (status != MODEL_OK) fail(sim, status, label(state_labels, DELAYED + i));
  }
}

// At the start of a step: how far rounding moves each delayed value, and when a lag that has stayed
// the same brings the next arrival.
static void measure_delays(model_simulation* sim) {
  sim->work.next_arrival = HUGE_VAL;
  for (int i = 0; i < TAPS; ++i) {
    model_delay* const d = sim->work.delays + i;
    const double t = sim->work.t0 - d->lag, blur = margin_of(d, sim->work.t0) / 32;
    const model_piece* const p = piece_of(d, piece_in_stretch(d, t));
    double size = 0;
    for (int k = 0; !is_early(d) && p->length > 0 && k < 9; ++k)
      size = fmax(size, fabs(p->samples[k]));
    sim->work.spread[DELAYED + i] =
        8 * DBL_EPSILON * size + fabs(recall(d, t + blur) - recall(d, t - blur));
    if (d->lag == d->first_lag || sim->work.t0 == 0)
      sim->work.next_arrival = fmin(sim->work.next_arrival, d->high + d->lag);
    d->first_lag = d->lag;
  }
}

// What took several steps once may hide between the stages of one.
static void bound_delayed(model_simulation* sim) {
  for (int i = 0; i < TAPS; ++i) {
    model_delay* const d = sim->work.delays + i;
    range* const x = sim->work.state_range + DELAYED + i;
    const int first = piece_in_stretch(d, d->earliest_read),
              last = piece_in_stretch(d, d->latest_read);
    if (is_early(d) || last - first < 4) continue;
    for (int number = first + 1; number < last; ++number) {
      const model_piece* const p = piece_of(d, number);
      for (int k = 0; k < (p->length > 0 ? 9 : 1); ++k) {
        x->low = fmin(x->low, p->samples[k]);
        x->high = fmax(x->high, p->samples[k]);
      }
    }
    x->hidden = x->high - x->low;
  }
}

static int has_left_stretch(const model_simulation* sim, double t) {
  for (int i = 0; i < TAPS; ++i) {
    const model_delay* const d = sim->work.delays + i;
    const double margin = margin_of(d, t);
    if (t - d->lag > d->high + margin || t - d->lag < d->low - 2 * margin) return 1;
  }
  return 0;
}

static double time_of_sample(const model_simulation* sim, int k) {
  return sim->work.t0 + sim->work.length * (1 - cosines[k]) / 2;
}

static void drop_drafts(model_simulation* sim) {
  for (int i = 0; i < TAPS; ++i) {
    piece_of(sim->work.delays + i, sim->work.delays[i].count - 1)->length = 0;
  }
}

// Samples the signals over the step just tried, as the drafts of their pieces. Returns the largest
// error of a piece, over the error allowed. `change` is the same for a draft that the step has
// read.
static double draft_pieces(model_simulation* sim, double* change) {
  double worst = *change = 0;
  sim->work.first_arrived = 0;
  for (int k = 1; k < 9; ++k) {
    look_at(sim, time_of_sample(sim, k));
    for (int i = 0; i < TAPS; ++i) sim->work.delays[i].draft[k] = sim->work.rate[DELAYED + i];
    if (sim->work.first_arrived == 0 && has_left_stretch(sim, time_of_sample(sim, k)))
      sim->work.first_arrived = k;
  }
  for (int i = 0; i < TAPS; ++i) {
    if (is_stepwise[i]) continue;
    model_delay* const d = sim->work.delays + i;
    model_piece* const p = piece_of(d, d->count - 1);
    double size = 0, moved = 0, motion = 0, seventh = 0, eighth = 0;
    d->draft[0] = p->samples[0];
    for (int k = 0; k < 9; ++k) {
      // The last two terms of the Chebyshev series.
      const double term = (d->draft[k] - d->draft[0]) * (k == 8 ? 0.5 : k % 2 == 0 ? 1 : -1);
      seventh += term * cosines[k] / 4;
      eighth += term / 8;
      size = fmax(size, fabs(d->draft[k]));
      motion = fmax(motion, fabs(term));
      moved = fmax(moved, fabs(d->draft[k] - p->samples[p->length > 0 ? k : 0]));
    }
    const double allowed =
        piece_tolerance(sim, d, size, motion / sim->work.length) + 4 * sim->work.noise[DELAYED + i];
    const int may_hide = sim->work.rate_range[DELAYED + i].hidden > allowed;
    const double error =
        may_hide || !isfinite(eighth) ? HUGE_VAL : (fabs(seventh) + fabs(eighth)) / allowed;
    if (error > fmax(worst, 1)) sim->work.worst = DELAYED + i;
    worst = fmax(worst, error);
    if (d->latest_read > p->origin && d->high == HUGE_VAL) *change = fmax(*change, moved / allowed);
    memcpy(p->samples, d->draft, sizeof p->samples);
    p->length = motion > 0 ? sim->work.length : 0;
  }
  return worst;
}

// Ends the step where a lag that varies takes its delay out of its stretch.
static void find_arrival(model_simulation* sim) {
  if (sim->work.first_arrived == 0) return;
  double inside = time_of_sample(sim, sim->work.first_arrived - 1);
  double outside = time_of_sample(sim, sim->work.first_arrived);
  while (outside - inside > blink(sim, outside) / 8) {
    const double middle = inside + (outside - inside) / 2;
    look_at(sim, middle);
    *(has_left_stretch(sim, middle) ? &outside : &inside) = middle;
  }
  sim->work.t1 = fmin(sim->work.t1, outside);
  sim->work.ends_at_instant = 1;
}
