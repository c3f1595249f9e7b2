{odes: {x: -x}, initial: {x: 1}}
