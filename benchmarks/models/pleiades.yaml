name: pleiades
description: Seven stars in a plane, of masses 1 to 7 (Hairer, Norsett and Wanner, Solving ODEs I, II.10).
functions:
  pull(along, across): along/(along**2 + across**2)**1.5
odes:
  x1: vx1
  x2: vx2
  x3: vx3
  x4: vx4
  x5: vx5
  x6: vx6
  x7: vx7
  y1: vy1
  y2: vy2
  y3: vy3
  y4: vy4
  y5: vy5
  y6: vy6
  y7: vy7
  vx1: 2*pull(x2 - x1, y2 - y1) + 3*pull(x3 - x1, y3 - y1) + 4*pull(x4 - x1, y4 - y1)
    + 5*pull(x5 - x1, y5 - y1) + 6*pull(x6 - x1, y6 - y1) + 7*pull(x7 - x1, y7 - y1)
  vx2: 1*pull(x1 - x2, y1 - y2) + 3*pull(x3 - x2, y3 - y2) + 4*pull(x4 - x2, y4 - y2)
    + 5*pull(x5 - x2, y5 - y2) + 6*pull(x6 - x2, y6 - y2) + 7*pull(x7 - x2, y7 - y2)
  vx3: 1*pull(x1 - x3, y1 - y3) + 2*pull(x2 - x3, y2 - y3) + 4*pull(x4 - x3, y4 - y3)
    + 5*pull(x5 - x3, y5 - y3) + 6*pull(x6 - x3, y6 - y3) + 7*pull(x7 - x3, y7 - y3)
  vx4: 1*pull(x1 - x4, y1 - y4) + 2*pull(x2 - x4, y2 - y4) + 3*pull(x3 - x4, y3 - y4)
    + 5*pull(x5 - x4, y5 - y4) + 6*pull(x6 - x4, y6 - y4) + 7*pull(x7 - x4, y7 - y4)
  vx5: 1*pull(x1 - x5, y1 - y5) + 2*pull(x2 - x5, y2 - y5) + 3*pull(x3 - x5, y3 - y5)
    + 4*pull(x4 - x5, y4 - y5) + 6*pull(x6 - x5, y6 - y5) + 7*pull(x7 - x5, y7 - y5)
  vx6: 1*pull(x1 - x6, y1 - y6) + 2*pull(x2 - x6, y2 - y6) + 3*pull(x3 - x6, y3 - y6)
    + 4*pull(x4 - x6, y4 - y6) + 5*pull(x5 - x6, y5 - y6) + 7*pull(x7 - x6, y7 - y6)
  vx7: 1*pull(x1 - x7, y1 - y7) + 2*pull(x2 - x7, y2 - y7) + 3*pull(x3 - x7, y3 - y7)
    + 4*pull(x4 - x7, y4 - y7) + 5*pull(x5 - x7, y5 - y7) + 6*pull(x6 - x7, y6 - y7)
  vy1: 2*pull(y2 - y1, x2 - x1) + 3*pull(y3 - y1, x3 - x1) + 4*pull(y4 - y1, x4 - x1)
    + 5*pull(y5 - y1, x5 - x1) + 6*pull(y6 - y1, x6 - x1) + 7*pull(y7 - y1, x7 - x1)
  vy2: 1*pull(y1 - y2, x1 - x2) + 3*pull(y3 - y2, x3 - x2) + 4*pull(y4 - y2, x4 - x2)
    + 5*pull(y5 - y2, x5 - x2) + 6*pull(y6 - y2, x6 - x2) + 7*pull(y7 - y2, x7 - x2)
  vy3: 1*pull(y1 - y3, x1 - x3) + 2*pull(y2 - y3, x2 - x3) + 4*pull(y4 - y3, x4 - x3)
    + 5*pull(y5 - y3, x5 - x3) + 6*pull(y6 - y3, x6 - x3) + 7*pull(y7 - y3, x7 - x3)
  vy4: 1*pull(y1 - y4, x1 - x4) + 2*pull(y2 - y4, x2 - x4) + 3*pull(y3 - y4, x3 - x4)
    + 5*pull(y5 - y4, x5 - x4) + 6*pull(y6 - y4, x6 - x4) + 7*pull(y7 - y4, x7 - x4)
  vy5: 1*pull(y1 - y5, x1 - x5) + 2*pull(y2 - y5, x2 - x5) + 3*pull(y3 - y5, x3 - x5)
    + 4*pull(y4 - y5, x4 - x5) + 6*pull(y6 - y5, x6 - x5) + 7*pull(y7 - y5, x7 - x5)
  vy6: 1*pull(y1 - y6, x1 - x6) + 2*pull(y2 - y6, x2 - x6) + 3*pull(y3 - y6, x3 - x6)
    + 4*pull(y4 - y6, x4 - x6) + 5*pull(y5 - y6, x5 - x6) + 7*pull(y7 - y6, x7 - x6)
  vy7: 1*pull(y1 - y7, x1 - x7) + 2*pull(y2 - y7, x2 - x7) + 3*pull(y3 - y7, x3 - x7)
    + 4*pull(y4 - y7, x4 - x7) + 5*pull(y5 - y7, x5 - x7) + 6*pull(y6 - y7, x6 - x7)
initial: {x1: 3, x2: 3, x3: -1, x4: -3, x5: 2, x6: -2, x7: 2,
  y1: 3, y2: -3, y3: 2, y6: -4, y7: 4,
  vx6: 1.75, vx7: -1.5,
  vy4: -1.25, vy5: 1}
simulation: {t_end: 3, dt: 0.03}
