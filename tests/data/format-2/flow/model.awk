BEGIN {
  srand(seed)
  print a + rand(), 2 * a + rand(), a * rand()
}
