# How strongly neighbouring spins of a magnet attract, from one image. The C++ program writes its lattice as binary.
# The observed image is the program's own, at a coupling of 0.38.
parameters:
  coupling: {uniform: {min: 0.05, max: 0.6}}
simulator:
  build: [c++, -std=c++17, -O2, -o, ../simulators/lattice/ising, ../simulators/lattice/ising.cpp]
  command: [../simulators/lattice/ising, "{{coupling}}", "{{seed}}"]
  timeout: 10s
outputs:
  spins: {from: spins.bin, binary: i8, shape: [32, 32]}
observed:
  spins: {file: lattice.csv}
inference:
  simulations: 1000
