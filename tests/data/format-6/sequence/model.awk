function uniform() { seed = seed * 16807 % 2147483647; return seed / 2147483647 }
function normal() { return sqrt(-2 * log(uniform())) * cos(6.283185307 * uniform()) }
BEGIN {
  uniform(); uniform()
  for (t = 1; t <= 16; t++) printf "%.4f\n", x = a * x + normal()
}
