// Random draws, for both operations.c and plain.c.

// SplitMix64.
static unsigned long long mixed_bits(unsigned long long x) {
  x += 0x9e3779b97f4a7c15ULL;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
  return x ^ x >> 31;
}

// From (0, 1). It depends on the bits of a and b alone, as on the server.
static double random_draw(double a, double b) {
  unsigned long long x, y;
  memcpy(&x, &a, sizeof x);
  memcpy(&y, &b, sizeof y);
  return ((double)(mixed_bits(x + mixed_bits(y)) >> 12) + 0.5) * DBL_EPSILON;
}

static double random_seed(unsigned long long seed) {
  return random_draw((double)(seed >> 32), (double)(seed & 0xffffffffULL));
}
