// The two moons of Greenberg, Nonnenmacher and Macke (2019), as a stream worker.
//
// Answers each line "SEED THETA1 THETA2" on stdin with a line "X1 X2".

#include <cmath>
#include <cstdio>
#include <random>

int main() {
  const double quarter_turn = std::acos(0.0);
  unsigned long seed;
  double theta1, theta2;
  while (std::scanf("%lu %lf %lf", &seed, &theta1, &theta2) == 3) {
    std::mt19937_64 generator(seed);
    const double angle = std::uniform_real_distribution<double>(-quarter_turn, quarter_turn)(generator);
    const double radius = std::normal_distribution<double>(0.1, 0.01)(generator);
    std::printf("%.9g %.9g\n", radius * std::cos(angle) + 0.25 - std::fabs(theta1 + theta2) / std::sqrt(2.0),
                radius * std::sin(angle) + (theta2 - theta1) / std::sqrt(2.0));
    // simfer waits for the answer, so it must not stay in a buffer.
    std::fflush(stdout);
  }
}
