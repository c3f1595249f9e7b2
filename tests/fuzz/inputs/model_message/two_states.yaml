{inputs: {k: 2}, odes: {x: v, v: -k*x}, initial: {x: 0.5, v: 0}}
