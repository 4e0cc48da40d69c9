# Wrote the folder `out`, which every later release must open. Neither may change.
parameters:
  theta: {uniform: {min: -2, max: 2}}
simulator:
  command: [sh, -c, '[ $(($2 % 20)) != 0 ] && echo "$1" $(($2 % 7))', sh, "{{theta}}", "{{seed}}"]
  version: 1
outputs:
  x: {column: 1, noise: {student_t: {df: 4, scale: 0.3}}}
  die: {column: 2}
observed: {x: 0.5, die: 3}
inference: {simulations: 200, draws: 400, members: 2}
