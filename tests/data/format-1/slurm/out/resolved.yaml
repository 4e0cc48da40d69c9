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
  x: 0.5
inference:
  simulations: 60
  rounds: 1
  draws: 100
  members: 1
executor:
  slurm:
    jobs: 2
