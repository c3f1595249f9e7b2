description: A sine whose frequency changes at a steady rate.
inputs: {f0: 0, f1: null, duration: null, amplitude: 1}
functions:
  turns(f0, f1, duration): f1*t + (f0 - f1)*(duration - max(duration - t, 0)**2/duration)/2
outputs:
  y: require(duration > 0)*amplitude*sin(2*pi*turns(f0, f1, duration))
ports:
  f0: {description: "the frequency at t = 0, in cycles per unit of time"}
  f1: {description: the frequency from t = duration on}
  duration: {description: the time that the change takes}
  amplitude: {description: the height of the peaks}
  y: {description: the output}
