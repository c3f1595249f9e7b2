description: A pseudo-random binary sequence, which repeats after 2**bits - 1 ticks.
inputs: {period: null, offset: 0, bits: 10, seed: 1, amplitude: 1}
clock: {period: period, offset: offset}
# A shift register, held as one whole number. Its feedback is the parity of the bits that a
# primitive polynomial picks. The table has that polynomial's lower coefficients, as bits.
tables:
  polynomial:
    x: [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20]
    y: [3, 3, 3, 5, 3, 3, 29, 17, 9, 5, 83, 27, 43, 3, 45, 9, 129, 39, 9]
    interpolate: hold
functions:
  low_bits(n): mod(floor(n/[1, 2, 4, 8, 16, 32, 64, 128]), 2)
  feedback(n, bits): mod(sum(low_bits(n)*low_bits(polynomial(bits))), 2)
outputs:
  y: amplitude*(2*mod(register, 2) - 1)
updates:
  register: floor(register/2) + round(2**(bits - 1))*feedback(register, bits)
initial:
  register: >-
    require(bits == floor(bits) and bits >= 2 and bits <= 20)
    * require(seed == floor(seed) and seed >= 1 and seed < round(2**bits))*seed
ports:
  period: {description: the time between ticks}
  offset: {description: the time from the start of the run to the first tick}
  bits: {description: "the length of the shift register, from 2 to 20"}
  seed: {description: "the register's first value, from 1 to 2**bits - 1"}
  amplitude: {description: the size of the output}
  y: {description: amplitude or -amplitude}
