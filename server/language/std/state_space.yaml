description: "x' = A x + B u and y = C x + D u. It starts from rest."
inputs: {u: null, A: null, B: null, C: null, D: 0}
functions:
  # B may be a plain array for one input, and C for one output.
  order(A, B, C, D): >-
    require(size(A) == size(A, 0)**2)*require(size(B, 0) == size(A, 0))
    * require(size(C, 1) == size(A, 0) or size(C) == size(A, 0))
    * require(size(D) == 1 or size(D, 0) == size(C)/size(A, 0) and size(D, 1) == size(B, 1))
    * size(A, 0)
  times(M, rows, v): reshape(M, rows, size(v)) @ v
  # One number stands for every entry.
  entries(M, count): reshape(M, size(M))[range(count)*(size(M) > 1)]
# As an unknown, y has its length before u does, so a loop may pass through the block.
unknowns:
  y: zeros(size(C)/order(A, B, C, D))
equations:
  - >-
    y = times(C, size(y), x)
    + if(vanishes(D), 0, times(entries(D, size(y)*size(B, 1)), size(y), reshape(u, size(B, 1))))
odes:
  x: times(A, order(A, B, C, D), x) + times(B, size(x), reshape(u, size(B)/size(x)))
initial:
  x: zeros(order(A, B, C, D))
ports:
  u: {description: "the inputs, one for each column of B"}
  A: {description: a square matrix}
  B: {description: a matrix with a row for each row of A}
  C: {description: a matrix with a column for each row of A}
  D: {description: a matrix with the rows of C and the columns of B}
  y: {description: "the outputs, as an array"}
