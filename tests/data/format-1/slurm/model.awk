function normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185307 * rand()) }
BEGIN { srand(ARGV[2] + 0); rand(); if (ARGV[1] < -1.6) exit 3; print ARGV[1] + 0.3 * normal() }
