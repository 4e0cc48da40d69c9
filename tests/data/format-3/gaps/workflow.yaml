parameters:
  a: {uniform: {min: 0, max: 2}}
simulator:
  command: [awk, -v, "a={{a}}", -v, "seed={{seed}}", -f, model.awk]
  files: [model.awk]
outputs: {flow: }
summaries: {level: mean(flow)}
observed: {flow: [1.4, NA, 1.7]}
inference: {simulations: 60, rounds: 1, draws: 100, members: 1}
