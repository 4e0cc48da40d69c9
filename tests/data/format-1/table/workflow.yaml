# Written with the first release. Nothing here may change.
parameters:
  a: {uniform: {min: -2, max: 2}}
table: table.csv
observed: {near: 0.4, rare: 0}
outputs: {near: , rare: }
inference: {draws: 100, members: 1}
