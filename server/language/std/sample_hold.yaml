description: Reads its input at each tick, and holds it until the next.
inputs: {u: null, period: null, offset: 0}
clock: {period: period, offset: offset}
outputs: {y: u}
ports:
  u: {description: the input}
  period: {description: the time between ticks}
  offset: {description: the time from the start of the run to the first tick}
  y: {description: the input at the last tick}
