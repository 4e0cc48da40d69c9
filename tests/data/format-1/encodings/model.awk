function normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185307 * rand()) }
function poisson(mean,  k, p) { for (p = rand(); p > exp(-mean); p *= rand()) k++; return k + 0 }
BEGIN {
  a = ARGV[1]; b = ARGV[2]; srand(ARGV[3] + 0); rand()
  if (b < -0.4 && rand() < 0.7) exit 3
  bumps = a + (rand() < 0.5 ? 2 : -2) + 0.2 * normal()
  rain = b + normal()
  print bumps, exp(2 * sin(bumps) + 2 * b + 0.2 * normal()), b + normal() / normal(), poisson(6 * a * a),
    10 * (1 + (rand() < 0.5) + (normal() < b)), (rain > 0 ? rain : 0), 7, 2 * bumps, rand(), a, b, (ARGV[3] % 300 == 0)
}
