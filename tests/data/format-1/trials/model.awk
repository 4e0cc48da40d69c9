function normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185307 * rand()) }
BEGIN { srand(ARGV[4] + 0); rand(); first = ARGV[1] * ARGV[3] + 0.3 * normal(); print first, first + ARGV[2] + 0.1 * normal() }
