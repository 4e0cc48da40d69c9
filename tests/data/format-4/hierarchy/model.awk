BEGIN {
  srand(seed)
  print effect + (weather == "hot") + rand() + rand() + rand() - 1.5
}
