BEGIN {
  if (a > 1.8) exit 3
  print a + b, a - b, a * b, exp(a), exp(b), 2 + a, 2 + b, 5 * a, 0, 1 / (1 + exp(b - a)), a * a, b
}
