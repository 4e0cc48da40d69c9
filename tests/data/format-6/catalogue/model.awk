function uniform() { seed = seed * 16807 % 2147483647; return seed / 2147483647 }
function normal() { return sqrt(-2 * log(uniform())) * cos(6.283185307 * uniform()) }
BEGIN {
  uniform(); uniform()
  for (n = 3 + int(8 * a * uniform()); n > 0; n--) printf "%.4f %.4f\n", exp(a * normal()), a + normal()
}
