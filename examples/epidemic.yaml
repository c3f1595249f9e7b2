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
    ports:
      rate: {description: share of the first group that moves in a day}
      from: {description: group that people leave}
      to: {description: group that they join}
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
    ports:
      ill_nearby: {description: share who are ill in the next towns}
      commuting: {description: share of contacts made in the next towns}
      susceptible: {description: share of the town who can still fall ill}
      ill: {description: share of the town who are ill}
      immune: {description: share of the town who have recovered}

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
  N: {description: number of towns}
  commuting: {description: share of contacts made in the next towns}
  beta: {description: infectious contacts of a person in a day}
  gamma: {description: share of the ill who recover in a day}
  ill: {description: share of all people who are ill}
  immune: {description: share of all people who have recovered}

simulation: {t_end: 365, dt: 1, record: [ill, immune, towns.ill]}
