# Influenza at an English boarding school in 1978, with a simulator in C++.
# Data: Anonymous (1978), BMJ 1:578, as read by De Vries et al. (2006); from the R package `outbreaks`.
# Model and priors: Grinsztajn, Semenova, Margossian and Riou (2021), doi:10.1002/sim.9164.
parameters:
  beta:    {normal: {mean: 2, sd: 1, min: 0}}
  gamma:   {normal: {mean: 0.4, sd: 0.5, min: 0}}
  phi_inv: {exponential: {rate: 5}}
simulator:
  build: [c++, -std=c++17, -O2, -o, ../simulators/flu/sir, ../simulators/flu/sir.cpp]
  command: [../simulators/flu/sir, "{{beta}}", "{{gamma}}", "{{phi_inv}}", "{{seed}}"]
  timeout: 10s
outputs:
  in_bed: {from: stdout}
observed:
  in_bed: [3, 8, 26, 76, 225, 298, 258, 233, 189, 128, 68, 29, 14, 4]
derived:
  R0: beta / gamma
inference:
  simulations: 4000
