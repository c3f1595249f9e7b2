// Interval arithmetic for the function `bounds`. A block is exported only if it is used.

static range exactly(double x) { return range_of(x, x, 0); }

static double magnitude(range x) { return fabs(x.low) > fabs(x.high) ? fabs(x.low) : fabs(x.high); }

static double least_magnitude(range x) { return x.low > 0 ? x.low : x.high < 0 ? -x.high : 0; }

static range range_negate(range x) { return range_of(-x.high, -x.low, x.hidden); }

static range range_add(range a, range b) {
  return rounded(a.low + b.low, a.high + b.high, a.hidden + b.hidden);
}

static range range_subtract(range a, range b) { return range_add(a, range_negate(b)); }

static range range_multiply(range a, range b) {
  const double corners[4] = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
  double low = NAN, high = NAN;
  for (int i = 0; i < 4; ++i) {
    if (corners[i] < low || isnan(low)) low = corners[i];
    if (corners[i] > high || isnan(high)) high = corners[i];
  }
  return rounded(
      low, high,
      (a.hidden > 0 ? a.hidden * magnitude(b) : 0) + (b.hidden > 0 ? b.hidden * magnitude(a) : 0));
}

// The range of a function of x, whose extremes there are a and b. A low polynomial follows the
// function for as far as `reach`. If x is wider, all that the function does may be hidden.
static range image(range x, double a, double b, double reach) {
  const double width = x.high - x.low;
  const double share = width > reach ? 1 : x.hidden > 0 ? x.hidden / width : 0;
  return rounded(a < b ? a : b, a < b ? b : a, share > 0 ? share * fabs(a - b) : 0);
}

// For a monotonic function that is defined from `least` to `most`.
static range monotonic(double (*f)(double), range x, double least, double most, double reach) {
  return image(x, f(x.low < least && x.high >= least ? least : x.low),
               f(x.high > most && x.low <= most ? most : x.high), reach);
}

static range reciprocal(range x) {
  if (x.low == 0 && x.high == 0) return exactly(NAN);
  if (x.low <= 0 && x.high >= 0) return range_of(-HUGE_VAL, HUGE_VAL, HUGE_VAL);
  return image(x, 1 / x.low, 1 / x.high, least_magnitude(x));
}

static range quotient(range a, range b) { return range_multiply(a, reciprocal(b)); }

// Also keeps in `blur` the largest width of a divisor, relative to its size.
static range range_divide(range a, range b, double* blur) {
  if (b.high - b.low > *blur * magnitude(b)) *blur = (b.high - b.low) / magnitude(b);
  return quotient(a, b);
}

static range range_power(range x, double p) {
  if (p < 0) return reciprocal(range_power(x, -p));
  // A low power has no narrow features.
  const double reach = p <= 4 ? HUGE_VAL : 2 / p * least_magnitude(x);
  if (p != floor(p)) return image(x, pow(fmax(x.low, 0), p), pow(fmax(x.high, 0), p), reach);
  if (p / 2 != floor(p / 2)) return image(x, pow(x.low, p), pow(x.high, p), reach);
  return image(x, pow(least_magnitude(x), p), pow(magnitude(x), p), reach);
}

static range range_sqrt(range x) { return range_power(x, 0.5); }

// For the sine, shifted so that it has a crest there.
static range wave(double (*f)(double), range x, double crest) {
  const double a = f(x.low), b = f(x.high), turn = 6.283185307179586;
  const double from = (x.low - crest) / turn, to = (x.high - crest) / turn;
  return image(x, floor(to - 0.5) > floor(from - 0.5) ? -1 : fmin(a, b),
               floor(to) > floor(from) ? 1 : fmax(a, b), 2);
}

static range range_sin(range x) { return wave(sin, x, 1.5707963267948966); }

static range range_cos(range x) { return wave(cos, x, 0); }

static range range_tan(range x) { return quotient(range_sin(x), range_cos(x)); }

static range range_asin(range x) { return monotonic(asin, x, -1, 1, HUGE_VAL); }

static range range_acos(range x) { return monotonic(acos, x, -1, 1, HUGE_VAL); }

static range range_atan(range x) {
  return image(x, atan(x.low), atan(x.high), 1 + least_magnitude(x));
}

static range range_sinh(range x) { return image(x, sinh(x.low), sinh(x.high), 2); }

static range range_cosh(range x) {
  return image(x, cosh(least_magnitude(x)), cosh(magnitude(x)), 2);
}

static range range_tanh(range x) { return image(x, tanh(x.low), tanh(x.high), 1); }

static range range_asinh(range x) {
  return image(x, asinh(x.low), asinh(x.high), 1 + least_magnitude(x));
}

static range range_acosh(range x) { return monotonic(acosh, x, 1, HUGE_VAL, x.low); }

static range range_atanh(range x) { return monotonic(atanh, x, -1, 1, 1 - magnitude(x)); }

static range range_exp(range x) { return image(x, exp(x.low), exp(x.high), 2); }

static range range_expm1(range x) { return image(x, expm1(x.low), expm1(x.high), 2); }

static range range_log(range x) { return monotonic(log, x, 0, HUGE_VAL, x.low); }

static range range_log10(range x) { return monotonic(log10, x, 0, HUGE_VAL, x.low); }

static range range_log1p(range x) { return monotonic(log1p, x, -1, HUGE_VAL, 1 + x.low); }

static range range_erf(range x) { return image(x, erf(x.low), erf(x.high), 1); }

static range range_raise(range a, range b) {
  // The logarithm of a base that touches 0 would have no bound.
  if (a.low <= 0 && b.low > 0) return image(a, 0, range_power(a, b.low).high, HUGE_VAL);
  return range_exp(range_multiply(b, range_log(a)));
}

// A draw reads only counts of ticks, which are exact.
static range range_random(range a, range b) { return exactly(random_draw(a.low, b.low)); }

// Notes the range of a switch's guard, and returns the mode, which holds over the whole step.
static double mode_of(range guard, model_switch* s) {
  s->guard_range = guard;
  return s->mode;
}

static range range_choose(double condition, range a, range b) {
  return isnan(condition) ? exactly(condition) : condition != 0 ? a : b;
}

static range range_abs(range x, model_switch* s) {
  return range_multiply(exactly(mode_of(x, s)), x);
}

static range range_min(range a, range b, model_switch* s) {
  return mode_of(range_subtract(a, b), s) < 0 ? a : b;
}

static range range_max(range a, range b, model_switch* s) {
  return mode_of(range_subtract(a, b), s) < 0 ? b : a;
}

static range range_mod(range a, range b, model_switch* s) {
  return range_subtract(a, range_multiply(b, exactly(mode_of(quotient(a, b), s))));
}

static range range_atan2(range y, range x, model_switch* s) {
  const double across = mode_of(x, s), up = mode_of(y, s + 1);
  // Within its quadrant, the angle has its extremes at two corners.
  const double a = atan2(least_magnitude(y), magnitude(x));
  const double b = atan2(magnitude(y), least_magnitude(x));
  const double radius = least_magnitude(x) + least_magnitude(y);
  const range both_axes = range_add(x, y);
  range angle = image(both_axes, a, b, radius);
  if (across < 0) angle = range_subtract(exactly(3.141592653589793), angle);
  return up < 0 ? range_negate(angle) : angle;
}

static range range_linear_table(const double* x, const double* y, int count, range key,
                                model_switch* s) {
  const double cell = mode_of(key, s);
  if (isnan(cell)) return exactly(cell);
  if (cell < 1 || cell >= count) return exactly(y[cell < 1 ? 0 : count - 1]);
  const int left = (int)cell - 1;
  const range slope = exactly((y[left + 1] - y[left]) / (x[left + 1] - x[left]));
  return range_add(exactly(y[left]), range_multiply(slope, range_subtract(key, exactly(x[left]))));
}

static range range_held_table(const double* y, range key, model_switch* s) {
  const double cell = mode_of(key, s);
  return exactly(isnan(cell) ? cell : y[cell < 1 ? 0 : (int)cell - 1]);
}
