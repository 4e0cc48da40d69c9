parameters: {drift: {uniform: {min: -1, max: 1}}}
simulator:
  command: [awk, 'BEGIN { srand({{seed}} % 2147483647); print "y"; for (t = 1; t <= 5; t++) print y += {{drift}} + rand() + rand() - 1 }']
outputs: {y: {column: y, rows: 3}}
predictions:
  later: {column: y, offset: 4}
observed: {y: [0.4, NA, 0.9]}
inference: {simulations: 200, draws: 200, members: 2, rounds: 1}
