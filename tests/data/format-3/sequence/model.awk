BEGIN {
  srand(seed)
  stock = 100
  for (day = 1; day <= 24; day++) {
    level[day] = 0.2 * level[day - 1] - 0.9 * level[day - 10] + 2 * a * sin(day * day) + 4 * rand()
    cases += int(3 * a * rand() + 2 * rand())
    stock -= (1 + a) * rand()
    print (rand() < 0.01 ? -999 : level[day]), cases, stock
  }
}
