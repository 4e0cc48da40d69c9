# Written with the first release. Nothing here may change.
parameters:
  a: {beta: {alpha: 2, beta: 2}}
  b: {lognormal: {mu: 0, sigma: 0.5}}
simulator:
  command: [awk, -f, model.awk, --, "{{a}}", "{{b}}", "{{dose}}", "{{seed}}"]
  version: 1
outputs: {first: {column: 1}, second: {column: 2}}
observed: {file: trials.csv, conditions: [dose]}
inference: {simulations: 300, rounds: 2, draws: 100, members: 1}
