name: stiff_reaction
description: Robertson's three reactions, whose rate constants lie nine decades apart.

submodels:
  # Turns one species into another at the given speed.
  reaction:
    odes: {used: -speed, made: speed}
    ports:
      speed: {description: amount that reacts in a unit of time}
      used: {description: concentration of the reactant}
      made: {description: concentration of the product}

parameters: {k1: 0.04, k2: 3e7, k3: 1e4}
children:
  slow: {use: reaction, with: {speed: k1*a}}
  very_fast: {use: reaction, with: {speed: k2*b**2}}
  fast: {use: reaction, with: {speed: k3*b*c}}
variable_wires:
  - [[slow.used, fast.made], a]
  - [[slow.made, very_fast.used, fast.used], b]
  - [[very_fast.made], c]
initial: {a: 1}
ports:
  k1: {description: rate constant of A to B}
  k2: {description: rate constant of 2 B to B + C}
  k3: {description: rate constant of B + C to A + C}
  a: {description: concentration of the reactant A}
  b: {description: concentration of the short-lived B}
  c: {description: concentration of the product C}

simulation: {t_end: 1000, dt: 1}
