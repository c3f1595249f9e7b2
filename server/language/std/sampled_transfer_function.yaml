description: A ratio of polynomials in z, which starts from rest.
inputs: {u: null, num: null, den: null, period: null, offset: 0}
clock: {period: period, offset: offset}
# The observable canonical form. A pure gain has one variable, which stays 0.
functions:
  order(den): max(size(den) - 1, 1)
  lead(p): reshape(p, size(p))[0]
  # Coefficient k of p, or 0 if it has none.
  pick(p, k): if(k >= 0 and k < size(p), reshape(p, size(p))[clamp(k, 0, size(p) - 1)], 0)
  tail(p, den): pick(p, range(order(den)) + 1 + size(p) - size(den))/lead(den)
  # Unless the input passes straight through, the output does not depend on it.
  response(x, u, num, den): >-
    x[0] + if(size(num) < size(den) or vanishes(lead(num)), 0, lead(num)/lead(den)*u)
  advance(x, u, y, num, den): >-
    roll(x, -1)*(range(size(x)) < size(x) - 1) + tail(num, den)*u - tail(den, den)*y
outputs:
  y: >-
    require(size(num) <= size(den))*require(lead(den) != 0)
    * require(size(num, 0) == size(num))*require(size(den, 0) == size(den))
    * response(x, lead(reshape(u, 1)), num, den)
updates:
  x: advance(x, lead(u), response(x, lead(u), num, den), num, den)
initial:
  x: zeros(order(den))
ports:
  u: {description: the input}
  num: {description: "the numerator, in falling powers of z. It is no longer than den"}
  den: {description: "the denominator, in falling powers of z. Its first is not 0"}
  period: {description: the time between ticks}
  offset: {description: the time from the start of the run to the first tick}
  y: {description: the output}
