parameters:
  a:
    uniform:
      min: -2
      max: 2
  b:
    normal:
      mean: 0
      sd: 1
table: table.csv
observed:
  x:
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0.4
  - 0
inference:
  draws: 100
  members: 1
  rounds: 1
