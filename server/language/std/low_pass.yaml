description: A first-order lag, 1/(tau s + 1).
inputs: {u: null, tau: null, y0: 0}
odes:
  y: require(tau > 0)*(u - y)/tau
initial: {y: y0}
ports:
  u: {description: the input}
  tau: {description: the time constant}
  y0: {description: the output at the start}
  y: {description: the output}
