parameters:
  a: {uniform: {min: 0, max: 2}}
simulator:
  command: [awk, -v, "a={{a}}", -v, "seed={{seed}}", -f, model.awk]
  files: [model.awk]
outputs:
  y: {noise: {normal: {sd: {file: bars.csv, column: error}}}}
observed:
  y: [1.4, ">2.2", "<0.5"]
inference: {simulations: 120, rounds: 1, draws: 100, members: 1}
