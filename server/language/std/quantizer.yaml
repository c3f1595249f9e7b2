description: Rounds its input to the nearest multiple of a step. Halves go up.
inputs: {u: null, step: null}
outputs:
  y: require(step > 0)*step*floor(u/step + 0.5)
ports:
  u: {description: the input}
  step: {description: the distance between two levels}
  y: {description: the output}
