function uniform() { seed = seed * 16807 % 2147483647; return seed / 2147483647 }
function normal() { return sqrt(-2 * log(uniform())) * cos(6.283185307 * uniform()) }
BEGIN {
  uniform(); uniform()
  for (i = 1; i <= 6; i++) for (j = 1; j <= 6; j++) {
    x[i, j] = 0.55 * a * (x[i - 1, j] + x[i, j - 1]) + normal()
    printf "%.3f%s", x[i, j], j < 6 ? " " : "\n"
  }
}
