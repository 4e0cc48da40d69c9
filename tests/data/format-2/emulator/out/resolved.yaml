parameters:
  a:
    uniform:
      min: 0.1
      max: 2
  b:
    normal:
      mean: 0
      sd: 0.5
  rho:
    uniform:
      min: 0
      max: 0.9
constants:
  error:
    file: bars.csv
    column: error
simulator:
  command:
  - awk
  - -v
  - a={{a}}
  - -v
  - b={{b}}
  - -f
  - model.awk
  files:
  - model.awk
outputs:
  sums:
    column:
    - 1
    - 2
    - 3
    noise:
      normal:
        sd: error
        ar1: rho
  growth:
    column:
    - 4
    - 5
    noise:
      box_cox:
        lambda: 0.3
        sd: 0.3
  pair:
    column:
    - 6
    - 7
    noise:
      multivariate_normal:
        covariance:
          file: covariance.csv
  cases:
    column:
    - 8
    - 9
    noise: poisson
  positive:
    column: 10
    noise:
      binomial:
        n: 20
  size:
    column: 11
    noise:
      lognormal:
        sigma: 0.4
  spare:
    column: 12
    kind: ignored
observed:
  sums:
  - 1.3
  - NA
  - <0.4
  growth:
  - 2.9
  - 1.1
  pair:
  - 3.1
  - 2.2
  cases:
  - 6
  - 0
  positive:
  - 14
  size:
  - '>0.9'
  spare:
  - 0
inference:
  simulations: 40
  rounds: 2
  draws: 100
  members: 1
