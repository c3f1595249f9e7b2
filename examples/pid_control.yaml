name: pid_control
description: A motor's angle and an oven's temperature, each held by an instance of one PID controller.

submodels:
  pid:
    description: With a filtered derivative, and an integral that unwinds while the output is clamped.
    inputs: {target: null, measured: null, kp: 1, ki: 0, kd: 0, lag: 0.02, low: -1, high: 1}
    variables: []
    outputs:
      error: target - measured
      slope: (measured - smoothed)/lag
      wanted: kp*error + integral - kd*slope
      drive: clamp(wanted, low, high)
    odes:
      integral: ki*error + ki/kp*(drive - wanted)
      smoothed: slope
    ports:
      target: {description: value to hold}
      measured: {description: value now}
      kp: {description: proportional gain}
      ki: {description: integral gain}
      kd: {description: derivative gain}
      lag: {description: time constant of the derivative's filter}
      low: {description: least drive}
      high: {description: greatest drive}
      error: {description: target less the measured value}
      slope: {description: filtered rate of the measured value}
      wanted: {description: drive before it is clamped}
      drive: {description: what the plant gets}
      integral: {description: integral term of the drive}
      smoothed: {description: filtered measured value}

inputs:
  target_angle: if(t >= 1, 1, 0)
  target_heat: 0.7
  load: if(t >= 10, 0.3, 0)
ports:
  target_angle: {description: angle to hold the motor at}
  target_heat: {description: temperature to hold the oven at}
  load: {description: torque against the motor's shaft}

children:
  motor:
    forward: [load]
    odes: {angle: speed, speed: 4*(torque - load) - speed}
    ports:
      torque: {description: that drives the shaft}
      load: {description: torque against the shaft}
      angle: {description: of the shaft}
      speed: {description: of the shaft}
  motor_pid:
    use: pid
    with: {target: target_angle, measured: motor.angle, kp: 4, ki: 3, kd: 1.5}
  oven:
    odes:
      element: power - element
      heat: (element - heat)/3
    ports:
      power: {description: into the element}
      element: {description: temperature of the element}
      heat: {description: temperature of the oven}
  oven_pid:
    use: pid
    with: {target: target_heat, measured: oven.heat, kp: 5, ki: 1.5, kd: 2, low: 0}
directed_wires:
  - [motor_pid.drive, motor.torque]
  - [oven_pid.drive, oven.power]

simulation:
  t_end: 20
  dt: 0.02
  record: [motor.angle, motor_pid.drive, oven.heat, oven_pid.drive]
