description: Integrates its input, and stops at its limits.
inputs: {u: null, y0: 0, low: -1e100, high: 1e100}
odes:
  y: if((y >= high and u > 0) or (y <= low and u < 0), 0, u)
initial:
  y: require(low <= high)*clamp(y0, low, high)
ports:
  u: {description: the input}
  y0: {description: the output at the start}
  low: {description: the least output; it is constant}
  high: {description: the greatest output; it is constant}
  y: {description: the output}
