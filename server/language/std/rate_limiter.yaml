description: Follows its input, but no faster than its limits allow.
inputs: {u: null, up: null, down: null}
# Where u is slow enough, the two rates push y towards it from both sides, so y slides along it.
# With t - t in it, even a constant u keeps its first value when a run resumes with another.
functions:
  position(u, moved): start(u + (t - t)) + moved
outputs:
  y: position(u, moved)
odes:
  moved: >-
    require(up > 0)*require(down > 0)
    * if(u > position(u, moved), up, if(u < position(u, moved), -down, 0))
ports:
  u: {description: the input}
  up: {description: the fastest rise}
  down: {description: "the fastest fall, as a positive number"}
  y: {description: "the output, which starts at u"}
