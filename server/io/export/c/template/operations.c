// What generated equations may call. A block is exported only if it is used.

static model_switch* at(model_switch* switches, int number) {
  return switches == NULL ? NULL : switches + number;
}

// Puts a switch whose guard has jumped into the guard's new cell.
static void place(model_switch* s) {
  const double band = s->band + 4 * DBL_EPSILON * s->size;
  const int jumped = !(s->guard == s->before || fabs(s->guard - s->before) <= band);
  // A guard that a kink turns back, as it crosses, has only touched the border.
  const int turned = s->crossed && s->guard != s->before;
  s->placing = s->crossed = 0;
  if (!jumped && !turned) return;
  s->has_jumped = 1;
  enter(s, cell_of(s->cells, s->points, s->point_count, s->guard, jumped ? band : 0));
  s->slack = depth_of(s, s->guard) <= band ? band : 0;
  s->first_depth = 0;
}

// The mode at the very instant of a crossing, when the guards that cross lie on their borders.
static double mode_on_border(const model_switch* s, double guard) {
  const double band = s->band + 4 * DBL_EPSILON * s->size;
  const int jumped = !(fabs(guard - s->guard) <= band);
  if (!jumped && s->cells == CELLS_SIGN) return s->passes_zero ? 0 : s->mode;
  return jumped || s->crossed ? cell_of(s->cells, s->points, s->point_count, guard, band) : s->mode;
}

// Notes a guard, and returns its switch's mode. With no switch, that is the guard's own cell.
static double track(model_switch* s, int cells, double guard, double size, const double* points,
                    int point_count) {
  if (s == NULL) return cell_of(cells, points, point_count, guard, 0);
  if (s->on_border) return mode_on_border(s, guard);
  s->cells = cells;
  s->points = points;
  s->point_count = point_count;
  s->guard = guard;
  s->size = isfinite(size) ? size : 0;
  if (s->placing) place(s);
  return s->mode;
}

// The sign of a - b. The terms are kept apart, as they tell how exact it is.
static double sign_of(double a, double b, model_switch* s) {
  return track(s, CELLS_SIGN, a == b ? 0 : a - b, fabs(a) + fabs(b), NULL, 0);
}

// A condition is 1 or 0, or NaN if it is undefined.
static double truth(double x, int holds) { return isnan(x) ? x : holds; }

static double less(double a, double b, model_switch* s) {
  const double mode = sign_of(a, b, s);
  return truth(mode, mode < 0);
}

static double less_or_equal(double a, double b, model_switch* s) {
  const double mode = sign_of(a, b, s);
  return truth(mode, mode <= 0);
}

static double equal(double a, double b, model_switch* s) {
  const double mode = sign_of(a, b, s);
  return truth(mode, mode == 0);
}

static double unequal(double a, double b, model_switch* s) { return fabs(sign_of(a, b, s)); }

static double negation(double a) { return truth(a, a == 0); }

static double both(double a, double b) { return isnan(a) || a == 0 ? a : truth(b, b != 0); }

static double either(double a, double b) { return a == 0 ? truth(b, b != 0) : truth(a, 1); }

static double choose(double condition, double a, double b) {
  return isnan(condition) ? condition : condition != 0 ? a : b;
}

static double distance(double a, double b, model_switch* s) { return sign_of(a, b, s) * (a - b); }

static double smaller(double a, double b, model_switch* s) {
  const double mode = sign_of(a, b, s);
  return isnan(mode) ? mode : mode < 0 ? a : b;
}

static double larger(double a, double b, model_switch* s) {
  const double mode = sign_of(a, b, s);
  return isnan(mode) ? mode : mode < 0 ? b : a;
}

static double round_down(double x, model_switch* s) {
  return track(s, CELLS_WHOLE, x, fabs(x), NULL, 0);
}

static double modulo(double a, double b, model_switch* s) { return a - b * round_down(a / b, s); }

// atan2, continued smoothly across its branch cut. It takes two switches.
static double polar_angle(double y, double x, model_switch* s) {
  const double half_turn = 3.141592653589793;
  const double left = sign_of(x, 0, s);
  const double below = sign_of(y, 0, at(s, 1));
  if (!(left < 0)) return atan2(y, x);
  return (below < 0 ? -half_turn : half_turn) + atan2(-y, -x);
}

// The base of a root is 0 if only the solver's error in terms of that size can have made it
// negative.
static double root_base(double x, double size) {
  return x < 0 && -x <= 100 * (MODEL_ATOL + least_size + MODEL_RTOL * size) ? 0 : x;
}

static double held_table(const double* x, const double* y, int count, double key, model_switch* s) {
  const double cell = track(s, CELLS_POINTS, key, fabs(key), x, count);
  return isnan(cell) ? cell : y[cell < 1 ? 0 : (int)cell - 1];
}

static double linear_table(const double* x, const double* y, int count, double key,
                           model_switch* s) {
  const double cell = track(s, CELLS_POINTS, key, fabs(key), x, count);
  if (isnan(cell)) return cell;
  if (cell < 1 || cell >= count) return y[cell < 1 ? 0 : count - 1];
  const int left = (int)cell - 1;
  return y[left] + (y[left + 1] - y[left]) / (x[left + 1] - x[left]) * (key - x[left]);
}

static int clamped_index(int count, double number) { return (int)fmin(fmax(number, 0), count - 1); }

// What an event sets takes effect once all events of the instant have been looked at.
static void assign(model_simulation* sim, int variable, double value) {
  const int disagrees = sim->work.assigned[variable] &&
                        fabs(sim->work.point[variable] - value) > 4 * DBL_EPSILON * fabs(value);
  if (disagrees || !isfinite(value)) {
    fail(sim, disagrees ? MODEL_CONFLICT : MODEL_UNDEFINED, label(state_labels, variable));
  }
  sim->work.point[variable] = value;
  sim->work.assigned[variable] = 1;
}
