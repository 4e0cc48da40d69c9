function uniform() { seed = seed * 16807 % 2147483647; return seed / 2147483647 }
function normal() { return sqrt(-2 * log(uniform())) * cos(6.283185307 * uniform()) }
BEGIN {
  uniform(); uniform()
  for (i = 1; i <= 6; i++) printf "%.4f\n", a + (0.3 + a) * normal()
}
