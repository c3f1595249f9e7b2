name: motor
description: A motor held at a speed by a digital PID, with an encoder, noise and a delay.

inputs: {goal: 50, lag: 0.015, load: "if(t >= 1, 0.1, 0)"}
children:
  noise: {use: std.white_noise, with: {period: 0.01, sigma: 0.2}}
  encoder: {use: std.quantizer, with: {u: motor.speed + noise.y, step: 0.5}}
  pid:
    use: std.sampled_pid
    with: {u: goal - encoder.y, period: 0.01, kp: 0.3, ki: 2, kd: 0.003, low: -12, high: 12}
  motor:
    with: {voltage: "delay(pid.y, lag, 0)", load: load}
    odes:
      current: (voltage - 2*current - 0.1*speed)/0.02
      speed: (0.1*current - 1e-4*speed - load)/1e-3
    ports:
      voltage: {description: across the winding, unit: V}
      current: {description: through the winding, unit: A}
      speed: {description: of the shaft, unit: rad/s}
      load: {description: torque against the shaft, unit: N m}
ports:
  goal: {description: "speed to hold, in rad/s"}
  lag: {description: "delay from the controller to the motor, in s"}
  load: {description: "torque against the shaft, in N m"}

simulation: {t_end: 2, dt: 0.002, record: [motor.speed, encoder.y, pid.y]}
