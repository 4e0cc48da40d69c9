BEGIN {
  split(ARGV[1], v, " ")
  print (v[2] == "central" ? 2 : 1) * v[3], v[4], cos(v[5]), v[1] * v[6], v[9] + v[10]
}
