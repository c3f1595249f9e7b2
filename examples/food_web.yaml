name: food_web
description: Grass, two grazers and a predator of both, each interaction written once and reused.

functions:
  saturating(food, half): food/(half + food)

submodels:
  growth:
    inputs: {rate: 1, capacity: 1}
    odes: {x: rate*x*(1 - x/capacity)}
  feeding:
    inputs: {appetite: 1, half: 0.5, yield: 1}
    outputs:
      eaten: appetite*saturating(prey, half)*predator
    odes: {prey: -eaten, predator: yield*eaten}
  death:
    inputs: {rate: 0.1, crowding: 0}
    odes: {x: -(rate + crowding*x)*x}

children:
  meadow: {use: growth}
  hares_graze: {use: feeding, with: {appetite: 1.6, half: 0.35}}
  voles_graze: {use: feeding, with: {appetite: 1.2, half: 0.3}}
  foxes_hunt_hares: {use: feeding, with: {appetite: 0.2, yield: 0.5}}
  foxes_hunt_voles: {use: feeding, with: {appetite: 0.1, yield: 0.5}}
  hares_die: {use: death, with: {rate: 0.4, crowding: 0.3}}
  voles_die: {use: death, with: {rate: 0.35, crowding: 0.3}}
  foxes_die: {use: death, with: {rate: 0.02}}

variable_wires:
  - [[meadow.x, hares_graze.prey, voles_graze.prey], grass]
  - [[hares_graze.predator, foxes_hunt_hares.prey, hares_die.x], hares]
  - [[voles_graze.predator, foxes_hunt_voles.prey, voles_die.x], voles]
  - [[foxes_hunt_hares.predator, foxes_hunt_voles.predator, foxes_die.x], foxes]
initial: {grass: 0.8, hares: 0.1, voles: 0.1, foxes: 1}

simulation: {t_end: 500, dt: 0.25}
