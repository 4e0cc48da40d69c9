parameters:
  width: {fixed: 06}
  scheme: {categorical: {values: [upwind, central]}}
  layers: {integer: {min: 1, max: 4}}
  count: {poisson: {rate: layers + 1}}
  phase: {periodic: {min: 0, max: 6.283}}
  shares: {dirichlet: {alpha: [1, 2, 3]}}
  field: {multivariate_normal: {mean: 0, covariance: {file: covariance.csv}}}
constraints: ["shares[1] < 0.5"]
simulator:
  command: [awk, -f, model.awk, "{{width}} {{scheme}} {{layers}} {{count}} {{phase}} {{shares}} {{field}}"]
  files: [model.awk]
outputs: {x: {noise: {normal: {sd: 0.5}}}}
observed: {x: [4, 3, 0.9, 1.5, 0.2]}
inference: {simulations: 60, rounds: 1, draws: 100}
