BEGIN {
  srand(seed)
  print a + rand(), a + rand(), a + rand()
}
