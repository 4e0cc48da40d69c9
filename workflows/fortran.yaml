# A starting point for a deterministic Fortran program. Replace the model, the priors and the data with your own.
# A cup of tea cools from 90 degrees. The data are synthetic, from rate = 0.05, room = 21 and sigma = 0.8.
parameters:
  rate:  {loguniform: {min: 0.01, max: 0.2}}
  room:  {uniform: {min: 10, max: 30}}
  sigma: {loguniform: {min: 0.2, max: 5}}     # the thermometer's error
simulator:
  build: [gfortran, -O2, -o, ../simulators/fortran/model, ../simulators/fortran/model.f90]
  command: [../simulators/fortran/model]
  templates:
    model.in: ../simulators/fortran/model.in.tpl
  require: Normal end
  timeout: 10s
outputs:
  temperature:
    from: model.out
    column: temperature
    interpolate: {column: minute, at: {file: cooling.csv, column: minute}}
    noise: {normal: {sd: sigma}}
observed:
  temperature: {file: cooling.csv, column: temperature}
inference:
  simulations: 60
