parameters:
  a:
    gamma:
      shape: 3
      rate: 3
  b:
    student_t:
      df: 5
      loc: 0
      scale: 0.5
      min: -2
      max: 2
derived:
  ratio: b / a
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
  bumps:
    column: 1
  size:
    column: 2
  wild:
    column: 3
  count:
    column: 4
  label:
    column: 5
  rain:
    column: 6
  fixed:
    column: 7
  twin:
    column: 8
  spare:
    column: 9
    kind: ignored
  rare:
    column: 12
  pair:
    column:
    - 10
    - 11
    noise:
      normal:
        sd: 0.2
summaries:
  top: max(pair)
observed:
  bumps: 3
  size: 1.5
  wild: 0.3
  count: 4
  label: 20
  rain: 0
  fixed: 7
  twin: 6
  spare: 0
  rare: 0
  pair:
  - 1
  - 0.2
inference:
  simulations: 400
  rounds: 1
  draws: 100
  members: 1
