# A driven pendulum, which turns chaotic as the drive grows.
inputs: {drive: 1.2, damping: 0.5}
odes: {angle: speed, speed: -sin(angle) - damping*speed + drive*cos(2*t/3)}
initial: {angle: 0.2}
simulation: {t_end: 500, dt: 0.1}
