function normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185307 * rand()) }
BEGIN { srand(ARGV[2] + 0); rand(); x = ARGV[1] ^ 2 + 0.3 * normal(); print x, int(3 * rand() + x * x) }
