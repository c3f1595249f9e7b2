description: A PID controller, kp + ki/s + kd pole s/(s + pole), which does not wind up at its limits.
inputs: {u: null, kp: 1, ki: 0, kd: 0, pole: 100, low: -1e100, high: 1e100}
functions:
  wanted(u, kp, kd, pole, integral, filtered): kp*u + integral + kd*pole*(u - filtered)
  # The integral stops while it would drive the output further past a limit.
  unless_stuck(rate, x, low, high): if(x > high, min(rate, 0), if(x < low, max(rate, 0), rate))
outputs:
  y: require(low <= high)*clamp(wanted(u, kp, kd, pole, integral, filtered), low, high)
odes:
  integral: unless_stuck(ki*u, wanted(u, kp, kd, pole, integral, filtered), low, high)
  # With no derivative, the filter would only make the model stiff. So it decays to 0.
  filtered: require(pole > 0)*pole*(if(vanishes(kd), 0, u) - filtered)
ports:
  u: {description: the error}
  kp: {description: the proportional gain}
  ki: {description: the integral gain}
  kd: {description: the derivative gain}
  pole: {description: "the corner of the derivative's filter, in radians per unit of time"}
  low: {description: the least output}
  high: {description: the greatest output}
  y: {description: the output}
