parameters:
  a:
    uniform:
      min: -2
      max: 2
simulator:
  command:
  - awk
  - -f
  - model.awk
  - --
  - '{{a}}'
  - '{{seed}}'
  version: 1
observed:
  x:
  - 1
  - 2
flow:
  family: maf
  layers: 2
  width: 12
inference:
  simulations: 200
  rounds: 1
  draws: 100
  members: 8
