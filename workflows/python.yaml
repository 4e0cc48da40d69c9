# A starting point for a Python stream worker. Replace the model, the priors and the data with your own.
# A cup of tea cools from 90 degrees. The data are synthetic, from rate = 0.05, room = 21 and sigma = 0.8.
parameters:
  rate:  {loguniform: {min: 0.01, max: 0.2}}
  room:  {uniform: {min: 10, max: 30}}
  sigma: {loguniform: {min: 0.2, max: 5}}     # the thermometer's error
simulator:
  command: [python3, ../simulators/python/model.py]
  mode: stream
  timeout: 10s
outputs:
  temperature: {from: stdout}
observed:
  temperature: {file: cooling.csv, column: temperature}
inference:
  simulations: 2000
