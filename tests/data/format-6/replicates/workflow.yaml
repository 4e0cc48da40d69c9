parameters: {a: {uniform: {min: 0, max: 0.9}}}
simulator:
  command: [awk, -v, "a={{a}}", -v, "seed={{seed}}", -f, model.awk]
  files: [model.awk]
observed: {x: {file: x.txt}}
inference: {simulations: 150, rounds: 1, draws: 100, members: 1}
