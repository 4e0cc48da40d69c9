# Two years of a river's daily flow, with errors that persist from day to day, and a deterministic Fortran program.
# The weather and the flows are synthetic, from capacity = 250, shape = 2.5, quick_share = 0.55, quick_days = 3,
# slow_days = 60, sigma = 0.2 and rho = 0.8. The gauge was out for two weeks, and cannot read below 0.2 mm a day.
# A third year is forecast, and river_later.csv has its flows, for `simfer predict --observed`.
parameters:
  capacity:    {loguniform: {min: 50, max: 1000}}    # of the soil, in mm
  shape:       {uniform: {min: 1, max: 6}}
  quick_share: {uniform: {min: 0.1, max: 0.9}}
  quick_days:  {loguniform: {min: 1, max: 10}}
  slow_days:   {loguniform: {min: 20, max: 300}}
  sigma:       {loguniform: {min: 0.05, max: 1}}
  rho:         {uniform: {min: 0, max: 0.99}}
simulator:
  build: [gfortran, -O2, -o, ../simulators/river/river, ../simulators/river/river.f90]
  command: [../simulators/river/river]
  templates:
    river.in: ../simulators/river/river.in.tpl
  links: [../simulators/river/weather.csv]
outputs:
  flow:
    from: river.out
    column: flow
    rows: 730
    noise: {lognormal: {sigma: sigma, ar1: rho}}
predictions:
  later: {from: river.out, column: flow, offset: 731, noise: {lognormal: {sigma: sigma, ar1: rho}}}
  peak: max(later)
observed:
  flow: {file: river_gauge.csv, column: flow}
inference:
  simulations: 500
  until: settled
