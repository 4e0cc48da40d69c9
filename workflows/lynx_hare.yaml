# Lotka-Volterra, solved by the circuit simulator ngspice, against the Hudson's Bay Company's pelts.
# Data: thousands of pelts, 1900 to 1920; Howard (2009), after Hewitt (1921). Model and priors: posteriordb.
parameters:
  alpha:      {normal: {mean: 1, sd: 0.5, min: 0}}
  beta:       {normal: {mean: 0.05, sd: 0.05, min: 0}}
  gamma:      {normal: {mean: 1, sd: 0.5, min: 0}}
  delta:      {normal: {mean: 0.05, sd: 0.05, min: 0}}
  hare0:      {lognormal: {mu: 2.302585, sigma: 1}}
  lynx0:      {lognormal: {mu: 2.302585, sigma: 1}}
  sigma_hare: {lognormal: {mu: -1, sigma: 1}}
  sigma_lynx: {lognormal: {mu: -1, sigma: 1}}
simulator:
  command: [ngspice, -n, -b, lv.cir]
  templates:
    lv.cir: ../simulators/lynx_hare/lv.cir.tpl
  forbid: simulation(s) aborted     # ngspice exits 0 all the same
  timeout: 20s
outputs:
  # Each row of out.txt is `time hare time lynx`. The first is just after time 0, hence `reach`.
  hare:
    from: out.txt
    column: 2
    interpolate: {column: 1, at: "range(0, 20)", reach: 0.01}
    noise: {lognormal: {sigma: sigma_hare}}
  lynx:
    from: out.txt
    column: 4
    interpolate: {column: 3, at: "range(0, 20)", reach: 0.01}
    noise: {lognormal: {sigma: sigma_lynx}}
observed:
  hare: [30, 47.2, 70.2, 77.4, 36.3, 20.6, 18.1, 21.4, 22, 25.4, 27.1,
         40.3, 57, 76.6, 52.3, 19.5, 11.2, 7.6, 14.6, 16.2, 24.7]
  lynx: [4, 6.1, 9.8, 35.2, 59.4, 41.7, 19, 13, 8.3, 9.1, 7.4,
         8, 12.3, 19.5, 45.7, 51.1, 29.7, 15.8, 9.7, 10.1, 8.6]
inference:
  simulations: 400
