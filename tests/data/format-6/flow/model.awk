function uniform() { seed = seed * 16807 % 2147483647; return seed / 2147483647 }
function normal() { return sqrt(-2 * log(uniform())) * cos(6.283185307 * uniform()) }
BEGIN {
  uniform(); uniform()
  if (a > 0.8) exit 1
  if (a < 0.1) print "dry"
  else printf "%.4f %.4f\n", x = a + 0.1 * normal(), x * x + 0.1 * normal()
}
