name: lorenz
description: Lorenz's three-state model of convection, on its chaotic attractor.
inputs: {sigma: 10, rho: 28, beta: 8/3}
odes:
  x: sigma*(y - x)
  y: x*(rho - z) - y
  z: x*y - beta*z
initial: {x: 1, y: 1, z: 1}
ports:
  sigma: {description: Prandtl number}
  rho: {description: "Rayleigh number, which is 1 where convection starts"}
  beta: {description: shape factor of the rolls}
  x: {description: speed of the rolls}
  y: {description: temperature of the rising flow over that of the sinking one}
  z: {description: distortion of the vertical temperature profile}
simulation: {t_end: 50, dt: 0.01}
