description: A train of rectangular pulses.
inputs: {period: null, duty: 0.5, at: 0, amplitude: 1}
outputs:
  y: >-
    require(period > 0)*require(duty >= 0 and duty <= 1)
    * if(t >= at and floor((t - at)/period) > floor((t - at)/period - duty), amplitude, 0)
ports:
  period: {description: the time from one pulse to the next}
  duty: {description: the share of the period that a pulse lasts}
  at: {description: the time at which the first pulse begins}
  amplitude: {description: the output during a pulse}
  y: {description: "the output, which is 0 between pulses"}
