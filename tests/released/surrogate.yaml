format: 1
name: surrogate
description: Fitted to 2001 rows of oscillator.csv.
odes:
  x: 0.999999999943149*v
  v: -1.999999999900663*x - 0.10000000003168392*v
initial: {x: 1, v: 0}
simulation:
  t_start: 0
  t_end: 20
  dt: 0.01
