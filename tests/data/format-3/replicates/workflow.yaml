parameters:
  a: {uniform: {min: 0, max: 2}}
simulator:
  command: [awk, -v, "a={{a}}", -v, "seed={{seed}}", -f, model.awk]
  files: [model.awk]
observed: {x: [1.4, 0.3, 1.7, 0.9, 1.2, 0.1, 5]}
inference: {simulations: 150, rounds: 1, draws: 100, members: 1}
