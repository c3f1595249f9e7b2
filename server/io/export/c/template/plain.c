// What a device's formulas may call. A block is exported only if it is used, and for `float` its
// types and functions are changed.

// Unlike fmin, it passes NaN on.
static double smaller(double a, double b) { return a < b || isnan(a) ? a : b; }

static double larger(double a, double b) { return a > b || isnan(a) ? a : b; }

static double sign_of(double x) { return x > 0 ? 1 : x < 0 ? -1 : x; }

static double modulo(double a, double b) { return a - b * floor(a / b); }

static int clamped_index(int count, double number) {
  return number >= (double)count ? count - 1 : number > 0 ? (int)number : 0;
}

// The last point at or before the key, or else the first.
static int table_place(const double* x, int count, double key) {
  int low = 0;
  while (count > 1) {
    const int half = count / 2;
    if (x[low + half] <= key) low += half;
    count -= half;
  }
  return low;
}

static double held_table(const double* x, const double* y, int count, double key) {
  return isnan(key) ? key : y[table_place(x, count, key)];
}

static double linear_table(const double* x, const double* y, int count, double key) {
  const int i = table_place(x, count, key);
  if (isnan(key)) return key;
  if (key <= x[0] || i == count - 1) return y[i];
  return y[i] + (y[i + 1] - y[i]) / (x[i + 1] - x[i]) * (key - x[i]);
}
