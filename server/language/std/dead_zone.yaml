description: Gives 0 for a small input, and otherwise what lies beyond the zone.
inputs: {u: null, width: null}
outputs:
  y: require(width >= 0)*(max(u - width/2, 0) + min(u + width/2, 0))
ports:
  u: {description: the input}
  width: {description: the zone reaches from -width/2 to width/2}
  y: {description: the output}
