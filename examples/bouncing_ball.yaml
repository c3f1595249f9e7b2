name: bouncing_ball
description: A dropped ball that loses speed at each bounce. The run stops once it is nearly at rest.
inputs: {g: 9.81, restitution: 0.8}
odes: {height: velocity, velocity: -g}
initial: {height: 1}
ports:
  g: {description: acceleration of gravity, unit: m/s^2}
  restitution: {description: share of the speed that a bounce keeps}
  height: {description: above the floor, unit: m}
  velocity: {description: upwards, unit: m/s}
events:
  - when: height < 0
    set: {velocity: -restitution*velocity}
  # Infinitely many bounces would otherwise fit into a finite time.
  - when: g*height + velocity**2/2 < 1e-4
    stop: true
simulation: {t_end: 5, dt: 0.01}
