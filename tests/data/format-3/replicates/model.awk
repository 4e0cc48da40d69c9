BEGIN {
  srand(seed)
  for (pair = 1; pair <= 3; pair++) print a + rand(), a * rand()
  print 5
}
