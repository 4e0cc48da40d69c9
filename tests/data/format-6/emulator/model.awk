BEGIN {
  print "well head"
  for (w = 1; w <= 6; w++) printf "w%d %.8f\n", w, a * w
}
