description: Gaussian noise, drawn at each tick and held until the next.
inputs: {period: null, offset: 0, sigma: 1}
clock: {period: period, offset: offset}
outputs:
  # One draw cannot serve an array of channels.
  y: require(sigma >= 0)*reshape(sigma, 1)[0]*random_normal()
ports:
  period: {description: the time between ticks}
  offset: {description: the time from the start of the run to the first tick}
  sigma: {description: "the standard deviation, a single number. For several channels, replicate the block"}
  y: {description: "the noise, whose mean is 0"}
