name: kuramoto
description: A ring of phase oscillators, each coupled to its two neighbours.
inputs: {N: 500, coupling: 0.6}
children:
  ring:
    replicate: N
    inputs: [left, right, coupling]
    forward: [coupling]
    with:
      left: roll(ring.theta, 1)
      right: roll(ring.theta, -1)
    odes: {theta: sin(index**2) + coupling*(sin(left - theta) + sin(right - theta))}
    initial: {theta: 3*cos(index**2)}
simulation: {t_end: 200, dt: 2, record: [ring.theta]}
