# No simulator: the periods of 1,000 pendulums of known length tell the length of another.
# The table is synthetic, with g = 9.81 and a timing error of 0.03 s.
parameters:
  length: {uniform: {min: 0.2, max: 2}}
table: pendulum.csv
observed:
  period: 2.0
