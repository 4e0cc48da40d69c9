parameters:
  a:
    loguniform:
      min: 0.2
      max: 2
simulator:
  command:
  - awk
  - -v
  - a={{a}}
  - -v
  - seed={{seed}}
  - -f
  - model.awk
  files:
  - model.awk
outputs:
  rt: null
observed: trials.csv
inference:
  simulations: 400
  rounds: 1
  draws: 100
  members: 1
