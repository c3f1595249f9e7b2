description: The Brusselator with diffusion along a line, whose ends are held at u = 1 and v = 3.
children:
  cells:
    replicate: 500
    with:
      u_left: roll(cells.u, 1)
      u_right: roll(cells.u, -1)
      v_left: roll(cells.v, 1)
      v_right: roll(cells.v, -1)
    outputs:
      diffusion: 0.02*(count + 1)**2
      first: index == 0
      last: index == count - 1
    odes:
      u: 1 + u**2*v - 4*u + diffusion*(if(first, 1, u_left) - 2*u + if(last, 1, u_right))
      v: 3*u - u**2*v + diffusion*(if(first, 3, v_left) - 2*v + if(last, 3, v_right))
    initial:
      u: 1 + sin(2*pi*(index + 1)/(count + 1))
      v: 3
simulation: {t_end: 10, record: ["cells.u[0]"]}
