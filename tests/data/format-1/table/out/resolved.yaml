parameters:
  a:
    uniform:
      min: -2
      max: 2
table: table.csv
observed:
  near: 0.4
  rare: 0
outputs:
  near: null
  rare: null
inference:
  draws: 100
  members: 1
  rounds: 1
