name: lorenz
description: Lorenz's three-state model of convection, on its chaotic attractor.
inputs: {sigma: 10, rho: 28, beta: 8/3}
odes:
  x: sigma*(y - x)
  y: x*(rho - z) - y
  z: x*y - beta*z
initial: {x: 1, y: 1, z: 1}
simulation: {t_end: 50, dt: 0.01}
