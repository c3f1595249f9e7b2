format: 1
description: An oscillator that stops the run at each downward crossing, a block, a pulse and a dose.
odes:
  q: exp(-(t - 3)**2) + 1/(1 + t**2)
  x: v
  v: -x
  w: t/4 - sign(w)
  doses: 0
  beats: 0
initial: {x: 1}
events:
  - {when: x < 0, stop: true}
  - {when: t >= 1, set: {doses: doses + 1}}
  - {every: 0.5, set: {beats: beats + 1}}
