description: Play, as between gears. The output moves only when the input pushes it.
inputs: {u: null, width: null}
# Where u pushes, y is set by u alone. The variable `moved` remembers how far that has gone: it is
# dragged faster than u can move, and so slides along the edge of the play. The drag's speed comes
# from the width and the age of the run, so it suits any units. Its edge lies a hair beyond that of
# y, so that nothing which reads y sees the drag.
# With t - t in it, even a constant u keeps its first value when a run resumes with another.
functions:
  rest(u, moved): start(u + (t - t)) + moved
  drag(gap, width): if(gap - width/2 > 0, width, if(-width/2 - gap > 0, -width, 0))
outputs:
  y: require(width >= 0)*clamp(rest(u, moved), u - width/2, u + width/2)
odes:
  moved: drag(u - rest(u, moved), width*(1 + 1e-10))*1e10/(age + 1e-30)
  age: 1
ports:
  u: {description: the input}
  width: {description: the whole play}
  y: {description: "the output, which starts at u and stays within width/2 of it"}
