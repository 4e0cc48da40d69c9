# Written with the first release. Nothing here may change.
parameters:
  a: {loguniform: {min: 0.01, max: 100}}
  v: {multivariate_normal: {mean: [0, 1], covariance: [[4, 1], [1, 2]]}}
simulator:
  command: [awk, -f, model.awk, --, "{{a}}", "{{v[1]}}", "{{v[2]}}", "{{seed}}"]
  version: 1
observed: {x: [0.5, 1.2, 0.3]}
inference: {simulations: 600, rounds: 3, draws: 100, members: 2}
