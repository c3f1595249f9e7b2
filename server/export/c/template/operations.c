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
  enter(s, cell_of(s->cells, s->points, s->point_count, s->guard, jumped ? band : 0));
  s->slack = depth_of(s, s->guard) <= band ? band : 0;
  s->first_depth = 0;
}

// Notes a guard, and returns its switch's mode. With no switch, that is the guard's own cell.
static double track(model_switch* s, int cells, int role, double guard, double size,
                    const double* points, int point_count) {
  if (s == NULL) return cell_of(cells, points, point_count, guard, 0);
  s->cells = cells;
  s->role = role;
  s->points = points;
  s->point_count = point_count;
  s->guard = guard;
  s->size = isfinite(size) ? size : 0;
  if (s->placing) place(s);
  return s->mode;
}

// The sign of a - b.
static double side(double a, double b, int role, model_switch* s) {
  return track(s, CELLS_SIGN, role, a == b ? 0 : a - b, fabs(a) + fabs(b), NULL, 0);
}

// A condition is 1 or 0, or NaN if it is undefined.
static double truth(double x, int holds) { return isnan(x) ? x : holds; }

static double less(double a, double b, model_switch* s) {
  const double mode = side(a, b, ROLE_JUMP, s);
  return truth(mode, mode < 0);
}

static double less_or_equal(double a, double b, model_switch* s) {
  const double mode = side(a, b, ROLE_JUMP, s);
  return truth(mode, mode <= 0);
}

static double equal(double a, double b, model_switch* s) {
  const double mode = side(a, b, ROLE_JUMP, s);
  return truth(mode, mode == 0);
}

static double unequal(double a, double b, model_switch* s) {
  return fabs(side(a, b, ROLE_JUMP, s));
}

static double negation(double a) { return truth(a, a == 0); }

static double both(double a, double b) { return isnan(a) || a == 0 ? a : truth(b, b != 0); }

static double either(double a, double b) { return a == 0 ? truth(b, b != 0) : truth(a, 1); }

static double choose(double condition, double a, double b) {
  return isnan(condition) ? condition : condition != 0 ? a : b;
}

// Of a - b. The terms are kept apart, as they tell how exact it is.
static double sign_of(double a, double b, model_switch* s) { return side(a, b, ROLE_JUMP, s); }

static double distance(double a, double b, model_switch* s) {
  return side(a, b, ROLE_KINK, s) * (a - b);
}

static double smaller(double a, double b, model_switch* s) {
  const double mode = side(a, b, ROLE_KINK, s);
  return isnan(mode) ? mode : mode < 0 ? a : b;
}

static double larger(double a, double b, model_switch* s) {
  const double mode = side(a, b, ROLE_KINK, s);
  return isnan(mode) ? mode : mode < 0 ? b : a;
}

static double round_down(double x, model_switch* s) {
  return track(s, CELLS_WHOLE, ROLE_JUMP, x, fabs(x), NULL, 0);
}

static double modulo(double a, double b, model_switch* s) { return a - b * round_down(a / b, s); }

// atan2, continued smoothly across its branch cut. It takes two switches.
static double polar_angle(double y, double x, model_switch* s) {
  const double half_turn = 3.141592653589793;
  const double left = side(x, 0, ROLE_KINK, s);
  const double below = side(y, 0, ROLE_KINK, at(s, 1));
  if (!(left < 0)) return atan2(y, x);
  return (below < 0 ? -half_turn : half_turn) + atan2(-y, -x);
}

// a - b as the base of a root. It is 0 if only the solver's error can have made it negative.
static double root_base(double a, double b) {
  const double allowed = 100 * (MODEL_ATOL + MODEL_RTOL * (fabs(a) + fabs(b)));
  return a < b && a - b >= -allowed ? 0 : a - b;
}

// Returns x. A function of it is flat beyond ±limit, so steps are shortened as it comes within.
static double watch(double x, double limit, model_switch* s) {
  static const double window[] = {-1, 1};
  if (s != NULL) track(s, CELLS_POINTS, ROLE_WATCH, x / limit, fabs(x / limit), window, 2);
  return x;
}

static double held_table(const double* x, const double* y, int count, double key, model_switch* s) {
  const double cell = track(s, CELLS_POINTS, ROLE_JUMP, key, fabs(key), x, count);
  return isnan(cell) ? cell : y[cell < 1 ? 0 : (int)cell - 1];
}

static double linear_table(const double* x, const double* y, int count, double key,
                           model_switch* s) {
  const double cell = track(s, CELLS_POINTS, ROLE_KINK, key, fabs(key), x, count);
  if (isnan(cell)) return cell;
  if (cell < 1 || cell >= count) return y[cell < 1 ? 0 : count - 1];
  const int left = (int)cell - 1;
  return y[left] + (y[left + 1] - y[left]) / (x[left + 1] - x[left]) * (key - x[left]);
}

static double element_of(const double* array, int count, double number) {
  return isnan(number) ? number : array[(int)fmin(fmax(number, 0), count - 1)];
}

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
