function normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185307 * rand()) }
BEGIN { srand(ARGV[3] + 0); rand(); for (t = 0; t < 32; t++) printf "%.3f ", x = ARGV[1] * x + ARGV[2] * normal(); print "" }
