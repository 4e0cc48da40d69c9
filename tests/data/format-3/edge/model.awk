BEGIN {
  srand(seed)
  print (rand() < 0.1 ? -999 : a - 0.2 * log((1 - rand()) * (1 - rand())))
}
