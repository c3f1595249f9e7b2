description: Passes its input on one tick later.
inputs: {u: null, period: null, offset: 0, y0: 0}
clock: {period: period, offset: offset}
updates: {y: u}
initial: {y: y0}
ports:
  u: {description: the input}
  period: {description: the time between ticks}
  offset: {description: the time from the start of the run to the first tick}
  y0: {description: the output until the second tick}
  y: {description: the input at the tick before the last}
