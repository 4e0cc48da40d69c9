parameters:
  slope:
    normal:
      mean: 0
      sd: 1
constants:
  gain: 1
simulator:
  command:
  - awk
  - BEGIN { print "t y"; for (t = 1; t <= 5; t++) printf "%d %.10f\n", t, {{gain}} * {{slope}} * t }
outputs:
  y:
    column: y
    rows: 3
    times:
    - 2001-01-01
    - 2001-02-01
    - 2001-03-01
    noise:
      normal:
        sd: 0.5
predictions:
  later:
    column: y
    offset: 4
    noise:
      normal:
        sd: 0.5
  size: last(later)
inference:
  simulations: 100
  rounds: 1
  draws: 10000
  members: 8
