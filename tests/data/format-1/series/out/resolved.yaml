parameters:
  a:
    uniform:
      min: 0
      max: 0.9
  b:
    uniform:
      min: 0.5
      max: 2
simulator:
  command:
  - awk
  - -f
  - model.awk
  - --
  - '{{a}}'
  - '{{b}}'
  - '{{seed}}'
  version: 1
outputs:
  x:
    kind: series
observed:
  x:
  - 2.34
  - 0.74
  - 0.84
  - 0.65
  - 1.23
  - -0.67
  - -0.82
  - -1.24
  - -1.82
  - -1.94
  - -1.67
  - -1.29
  - -1.68
  - -0.59
  - '-0.90'
  - -3.74
  - -1.05
  - -1.02
  - -1.36
  - -0.55
  - '-0.10'
  - -0.01
  - -0.86
  - -0.32
  - -1.73
  - '0.40'
  - -1.02
  - -0.82
  - -0.47
  - -0.06
  - -0.29
  - 0.31
inference:
  simulations: 200
  rounds: 1
  draws: 100
  members: 1
