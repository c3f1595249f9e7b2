# cart_pole.yaml, with the mass matrix inverted by hand.
inputs: {M: 1, m: 0.3, l: 0.5, g: 9.81, force: sin(t)}
outputs:
  coupling: m*l*cos(angle)
  push: force + m*l*spin**2*sin(angle)
  torque: m*g*l*sin(angle)
  determinant: (M + m)*m*l**2 - coupling**2
odes:
  x: speed
  angle: spin
  speed: (m*l**2*push - coupling*torque)/determinant
  spin: ((M + m)*torque - coupling*push)/determinant
initial: {angle: 2.5}
