description: A train of rectangular pulses.
inputs: {period: null, duty: 0.5, at: 0, amplitude: 1}
functions:
  # A few roundings ahead, so that a row which falls on an edge is after it.
  phase(time, at, period): (time - at + 1e-15*(abs(time) + abs(at) + period))/period
  is_on(x, duty): x >= 0 and floor(x) > floor(x - duty)
outputs:
  y: >-
    require(period > 0)*require(duty >= 0 and duty <= 1)
    * if(is_on(phase(t, at, period), duty), amplitude, 0)
ports:
  period: {description: the time from one pulse to the next}
  duty: {description: the share of the period that a pulse lasts}
  at: {description: the time at which the first pulse begins}
  amplitude: {description: the output during a pulse}
  y: {description: "the output, which is 0 between pulses"}
