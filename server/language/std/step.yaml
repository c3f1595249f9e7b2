description: Jumps from one value to another.
inputs: {at: 0, before: 0, after: 1}
outputs:
  y: if(t >= at, after, before)
ports:
  at: {description: the time of the jump}
  before: {description: the value until then}
  after: {description: the value from then on}
  y: {description: the output}
