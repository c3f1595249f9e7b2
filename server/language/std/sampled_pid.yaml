description: A PID controller with a clock, which does not wind up at its limits.
inputs: {u: null, period: null, offset: 0, kp: 1, ki: 0, kd: 0, pole: 100, low: -1e100, high: 1e100}
clock: {period: period, offset: offset}
# The integral takes forward Euler steps, each only as far as brings the output to a limit.
# The derivative's filter takes backward ones, which are stable at any period.
outputs:
  slope: require(pole > 0)*(u - filtered)*pole/(1 + pole*period)
  rest: kp*u + kd*slope
  y: require(low <= high)*clamp(rest + integral, low, high)
updates:
  integral: >-
    clamp(integral + period*ki*u, min(integral, low - rest), max(integral, high - rest))
  filtered: filtered + period*slope
ports:
  u: {description: the error}
  period: {description: the time between ticks}
  offset: {description: the time from the start of the run to the first tick}
  kp: {description: the proportional gain}
  ki: {description: the integral gain}
  kd: {description: the derivative gain}
  pole: {description: "the corner of the derivative's filter, in radians per unit of time"}
  low: {description: the least output}
  high: {description: the greatest output}
  y: {description: the output}
