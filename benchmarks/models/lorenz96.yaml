name: lorenz96
description: Lorenz's 1996 model of weather along a circle of latitude.
inputs: {N: 1000, forcing: 8}
children:
  sites:
    replicate: N
    inputs: [ahead, behind, two_behind, forcing]
    forward: [forcing]
    with:
      ahead: roll(sites.x, -1)
      behind: roll(sites.x, 1)
      two_behind: roll(sites.x, 2)
    odes: {x: (ahead - two_behind)*behind - x + forcing}
    initial: {x: 2 + 3*sin(index**2)}
simulation: {t_end: 100, dt: 1, record: [sites.x]}
