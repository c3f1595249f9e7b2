# heating, transfer and loss are guesses, which docs/calibration.md replaces by estimates.
# The data beside this file are made up: the model ran with 40, 0.35 and 0.08, and each reading got
# normal noise of 0.8 K. warm_up.csv started at 20 °C, and baking.csv with both at 60 °C.
name: oven
description: An electric oven. The element heats the air, which loses heat to the room.
inputs: {power: 0, heating: 100, transfer: 1, loss: 0.2, room: 20}
odes:
  element: heating*power - transfer*(element - air)
  air: transfer*(element - air)/4 - loss*(air - room)
initial: {element: 20, air: 20}
ports:
  power: {unit: kW}
  element: {unit: degC}
  air: {unit: degC}
simulation: {t_end: 60, record: [air]}
