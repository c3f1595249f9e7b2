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

inputs:
  target_angle: if(t >= 1, 1, 0)
  target_heat: 0.7
  load: if(t >= 10, 0.3, 0)

children:
  motor:
    forward: [load]
    odes: {angle: speed, speed: 4*(torque - load) - speed}
  motor_pid:
    use: pid
    with: {target: target_angle, measured: motor.angle, kp: 4, ki: 3, kd: 1.5}
  oven:
    odes:
      element: power - element
      heat: (element - heat)/3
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
