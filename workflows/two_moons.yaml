# A posterior of two crescents, from a long-lived worker that answers one line for each θ.
parameters:
  theta1: {uniform: {min: -1, max: 1}}
  theta2: {uniform: {min: -1, max: 1}}
simulator:
  build: [c++, -std=c++17, -O2, -o, ../simulators/two_moons/two_moons, ../simulators/two_moons/two_moons.cpp]
  command: [../simulators/two_moons/two_moons]
  mode: stream
  timeout: 10s
outputs:
  x: {from: stdout}
observed:
  x: [0, 0]
inference:
  simulations: 1000
