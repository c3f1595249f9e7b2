name: swing_up
description: A predictive controller swings a pole up from hanging, with a limited force on its cart.
inputs: {most_force: 10}

submodels:
  cart_pole:
    description: The angle is 0 when the pole stands upright.
    inputs: {force: 0, cart_mass: 1, pole_mass: 0.1, length: 0.5, g: 9.81}
    outputs:
      acceleration: >-
        (force + pole_mass*sin(angle)*(length*spin**2 - g*cos(angle)))
        / (cart_mass + pole_mass*sin(angle)**2)
    odes:
      x: v
      v: acceleration
      angle: spin
      spin: (g*sin(angle) - acceleration*cos(angle))/length
    initial: {angle: pi}

children:
  plant:
    use: cart_pole
    with: {force: control.force}
  control:
    clock: 0.05
    mpc:
      model: cart_pole
      horizon: 40
      move: {force: [-most_force, most_force]}
      cost: 10*(1 - cos(angle)) + x**2 + 0.1*v**2 + 0.1*spin**2 + 0.01*force**2
      final_cost: 100*(1 - cos(angle)) + 10*x**2 + v**2 + spin**2
    with: {x: plant.x, v: plant.v, angle: plant.angle, spin: plant.spin}
    forward: [most_force]

simulation: {t_end: 8, dt: 0.05, record: [plant.x, plant.angle, control.force]}
