parameters:
  a:
    uniform:
      min: 0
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
  level:
    column: 1
  cases:
    column: 2
  stock:
    column: 3
observed: data.csv
inference:
  simulations: 100
  rounds: 1
  draws: 100
  members: 1
  likelihood: sequence
