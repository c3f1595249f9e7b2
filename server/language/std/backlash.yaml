description: Play, as between gears. The output moves only when the input pushes it.
inputs: {u: null, width: null}
# Where u pushes, y is set by u alone. The variable `moved` remembers how far that has gone: it is
# dragged faster than u can move, and so slides along the edge of the play. The drag's speed comes
# from the width and the age of the run, so it suits any units.
# With t - t in it, even a constant u keeps its first value when a run resumes with another.
functions:
  rest(u, moved): start(u + (t - t)) + moved
  speed(width, age): 1e10*width/(age + 1e-30)
  pushed(gap, width, up, down, neither): >-
    if(gap - width/2 > 0, up, if(-width/2 - gap > 0, down, neither))
outputs:
  y: >-
    require(width >= 0)
    * pushed(u - rest(u, moved), width, u - width/2, u + width/2, rest(u, moved))
odes:
  moved: pushed(u - rest(u, moved), width, speed(width, age), -speed(width, age), 0)
  age: 1
ports:
  u: {description: the input}
  width: {description: the whole play}
  y: {description: "the output, which starts at u and stays within width/2 of it"}
