function normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185307 * rand()) }
BEGIN { srand(ARGV[4] + 0); rand(); print log(ARGV[1]) + 0.1 * normal(), ARGV[2] + 0.3 * sin(ARGV[3]) + 0.1 * normal(), ARGV[3] + 0.1 * normal() }
