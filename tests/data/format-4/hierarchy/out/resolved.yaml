parameters:
  mu:
    normal:
      mean: 0
      sd: 1
  tau:
    uniform:
      min: 0.1
      max: 1
  effect:
    normal:
      mean: mu
      sd: tau
    per: site
simulator:
  command:
  - awk
  - -v
  - effect={{effect}}
  - -v
  - weather={{weather}}
  - -v
  - seed={{seed}}
  - -f
  - model.awk
  files:
  - model.awk
observed:
  file: trials.csv
  conditions:
  - weather
inference:
  simulations: 400
  rounds: 1
  draws: 100
  members: 1
