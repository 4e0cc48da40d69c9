parameters: {a: {uniform: {min: 0, max: 0.9}}}
simulator:
  command: [awk, -v, "a={{a}}", -v, "seed={{seed}}", -f, model.awk]
  files: [model.awk]
  forbid: dry
observed: {x: [0.5, 0.3]}
inference: {simulations: 200, rounds: 3, draws: 100, members: 2}
