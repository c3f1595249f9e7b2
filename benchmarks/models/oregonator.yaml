description: Field and Noyes' model of the Belousov-Zhabotinsky reaction.
inputs: {s: 77.27, q: 8.375e-6, w: 0.161}
odes:
  x: s*(y + x*(1 - q*x - y))
  y: (z - (1 + x)*y)/s
  z: w*(x - z)
initial: {x: 1, y: 2, z: 3}
simulation: {t_end: 360, record: [x]}
