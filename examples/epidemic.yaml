name: epidemic
description: An epidemic that starts in one of N towns on a ring road, and travels with commuters.
inputs: {N: 8, commuting: 0.01}

parameters:
  beta: 0.4
  gamma: 1/7
tables:
  # The share of contacts that remain: restrictions last from day 50 to day 110.
  contacts: {x: [0, 50, 110], y: [1, 0.55, 0.9], interpolate: hold}

submodels:
  # Moves people from one group to another.
  flow:
    odes: {from: -rate*from, to: rate*from}
  town:
    inputs: [ill_nearby, commuting]
    children:
      infection:
        use: flow
        with: {rate: beta*contacts(t)*((1 - commuting)*ill + commuting*ill_nearby)}
      recovery:
        use: flow
        with: {rate: gamma}
    variable_wires:
      - [[infection.from], susceptible]
      - [[infection.to, recovery.from], ill]
      - [[recovery.to], immune]
    initial:
      susceptible: 1 - 0.001*(index == 0)
      ill: 0.001*(index == 0)

children:
  towns:
    use: town
    replicate: N
    forward: [commuting]
    with:
      ill_nearby: (roll(towns.ill, 1) + roll(towns.ill, -1))/2

outputs:
  ill: mean(towns.ill)
  immune: mean(towns.immune)
ports:
  ill: {description: share of all people who are ill}
  commuting: {description: share of contacts made in the next towns}

simulation: {t_end: 365, dt: 1, record: [ill, immune, towns.ill]}
