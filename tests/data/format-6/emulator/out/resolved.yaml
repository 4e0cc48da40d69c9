parameters:
  a:
    uniform:
      min: 0
      max: 0.9
simulator:
  command:
  - awk
  - -v
  - a={{a}}
  - -f
  - model.awk
  files:
  - model.awk
outputs:
  head:
    column: head
    key:
      column: well
      values:
        file: wells.csv
        column: well
    places:
      file: wells.csv
      column:
      - east
      - north
    noise:
      normal:
        sd: 0.1
    discrepancy:
      sd: 0.1
      range: 2
outliers:
  share: 0.05
observed:
  head:
    file: wells.csv
    column: head
inference:
  simulations: 24
  draws: 100
  members: 8
  concurrency: 8
