name: food_web
description: Two plants, a grazer on each and a predator of both, from three reused interactions.

functions:
  saturating(food, half): food/(half + food)

submodels:
  growth:
    inputs: {rate: 1, capacity: 1}
    odes: {x: rate*x*(1 - x/capacity)}
    ports:
      rate: {description: growth rate while there is room}
      capacity: {description: biomass at which growth stops}
      x: {description: biomass of the plant}
  feeding:
    inputs: {appetite: 1, half: 0.5, yield: 1}
    outputs:
      eaten: appetite*saturating(prey, half)*predator
    odes: {prey: -eaten, predator: yield*eaten}
    ports:
      appetite: {description: most that a unit of the predator eats in a unit of time}
      half: {description: prey at which it eats half of that}
      yield: {description: share of the food that becomes predator}
      eaten: {description: prey eaten in a unit of time}
      prey: {description: biomass of the prey}
      predator: {description: biomass of the predator}
  death:
    inputs: {rate: 0.1}
    odes: {x: -rate*x}
    ports:
      rate: {description: death rate}
      x: {description: biomass of the animal}

children:
  meadow: {use: growth}
  hedge: {use: growth, with: {rate: 0.8}}
  hares_graze: {use: feeding, with: {appetite: 1.6, half: 0.35}}
  voles_graze: {use: feeding, with: {appetite: 1.5, half: 0.3}}
  foxes_hunt_hares: {use: feeding, with: {appetite: 0.05}}
  foxes_hunt_voles: {use: feeding, with: {appetite: 0.05}}
  hares_die: {use: death, with: {rate: 0.4}}
  voles_die: {use: death, with: {rate: 0.38}}
  foxes_die: {use: death, with: {rate: 0.02}}

variable_wires:
  - [[meadow.x, hares_graze.prey], grass]
  - [[hedge.x, voles_graze.prey], seeds]
  - [[hares_graze.predator, foxes_hunt_hares.prey, hares_die.x], hares]
  - [[voles_graze.predator, foxes_hunt_voles.prey, voles_die.x], voles]
  - [[foxes_hunt_hares.predator, foxes_hunt_voles.predator, foxes_die.x], foxes]
initial: {grass: 0.8, seeds: 0.6, hares: 0.2, voles: 0.2, foxes: 8}
ports:
  grass: {description: biomass in the meadow}
  seeds: {description: biomass in the hedge}
  hares: {description: biomass that feeds on grass}
  voles: {description: biomass that feeds on seeds}
  foxes: {description: biomass that feeds on both grazers}

simulation: {t_end: 1000, dt: 0.25}
