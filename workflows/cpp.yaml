# A starting point for a random C++ program. Replace the model, the priors and the data with your own.
# A cup of tea cools from 90 degrees. The data are synthetic, from rate = 0.05, room = 21 and sigma = 0.8.
parameters:
  rate:  {loguniform: {min: 0.01, max: 0.2}}
  room:  {uniform: {min: 10, max: 30}}
  sigma: {loguniform: {min: 0.2, max: 5}}     # the thermometer's error
simulator:
  build: [c++, -std=c++17, -O2, -o, ../simulators/cpp/model, ../simulators/cpp/model.cpp]
  command: [../simulators/cpp/model, "{{rate}}", "{{room}}", "{{sigma}}", "{{seed}}"]
  timeout: 10s
outputs:
  temperature: {from: stdout}
observed:
  temperature: {file: cooling.csv, column: temperature}
inference:
  simulations: 2000
