# Influenza at an English boarding school in 1978, with a Fortran 90 program that reads a namelist and prints a table.
# Data: Anonymous (1978), BMJ 1:578, as read by De Vries et al. (2006); from the R package `outbreaks`.
# Model and priors: Grinsztajn, Semenova, Margossian and Riou (2021), doi:10.1002/sim.9164.
parameters:
  beta:    {normal: {mean: 2, sd: 1, min: 0}}
  gamma:   {normal: {mean: 0.4, sd: 0.5, min: 0}}
  phi_inv: {exponential: {rate: 5}}
simulator:
  build: [gfortran, -O2, -o, ../simulators/flu/sir_fortran, ../simulators/flu/sir.f90]
  command: [../simulators/flu/sir_fortran]
  stdin: |
    &epidemic beta={{beta}}, gamma={{gamma}}, phi_inv={{phi_inv}}, seed={{seed}} /
  timeout: 10s
outputs:
  in_bed: {from: stdout, column: in_bed}
observed:
  in_bed: [3, 8, 26, 76, 225, 298, 258, 233, 189, 128, 68, 29, 14, 4]
derived:
  R0: beta / gamma
inference:
  simulations: 4000
