description: Robertson's three-species reaction.
odes:
  a: -0.04*a + 1e4*b*c
  b: 0.04*a - 1e4*b*c - 3e7*b**2
  c: 3e7*b**2
initial: {a: 1}
simulation: {t_end: 1e5, record: [a]}
