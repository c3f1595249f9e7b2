description: Switches on above one level, and off below another.
inputs: {u: null, on_at: null, off_at: null}
# The last switch is 1 for on, -1 for off, and 0 before the first.
outputs:
  y: require(off_at <= on_at)*if(last == 0, start(u > on_at), last > 0)
odes:
  last: if(true, 0, u + on_at + off_at)  # 0, in the shape of the inputs.
events:
  - {when: u > on_at, set: {last: 1}}
  - {when: u < off_at, set: {last: -1}}
ports:
  u: {description: the input}
  on_at: {description: it switches on once u is above this}
  off_at: {description: it switches off once u is below this}
  y: {description: "1 for on, or 0 for off. Between the two levels it starts off"}
