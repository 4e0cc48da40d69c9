// Influenza in a school of 763 boys: the SIR equations, counted with negative binomial noise.
//
// usage: sir BETA GAMMA PHI_INV SEED
// Prints the number in bed on days 1 to 14.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>

namespace {

constexpr double kBoys = 763;
constexpr int kDays = 14;
constexpr int kStepsInDay = 40;

struct State {
  double susceptible;
  double infected;

  State plus(double time, State rate) const {
    return {susceptible + time * rate.susceptible, infected + time * rate.infected};
  }
};

// One step of the classical Runge-Kutta method.
State advance(State now, double beta, double gamma) {
  const auto rate = [=](State at) -> State {
    const double infections = beta * at.susceptible * at.infected / kBoys;
    return {-infections, infections - gamma * at.infected};
  };
  const double step = 1.0 / kStepsInDay;
  const State a = rate(now);
  const State b = rate(now.plus(step / 2, a));
  const State c = rate(now.plus(step / 2, b));
  const State d = rate(now.plus(step, c));
  return now.plus(step / 6, a).plus(step / 3, b).plus(step / 3, c).plus(step / 6, d);
}

// A Poisson count with a gamma-distributed mean has the variance mean + dispersion * mean^2.
long negative_binomial(double mean, double dispersion, std::mt19937_64& generator) {
  const double factor = std::gamma_distribution<double>(1 / dispersion, dispersion)(generator);
  return std::poisson_distribution<long>(std::max(mean * factor, 1e-12))(generator);
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 5) {
    std::fputs("usage: sir BETA GAMMA PHI_INV SEED\n", stderr);
    return 2;
  }
  const double beta = std::atof(arguments[1]);
  const double gamma = std::atof(arguments[2]);
  const double phi_inv = std::max(std::atof(arguments[3]), 1e-9);
  std::mt19937_64 generator(std::strtoull(arguments[4], nullptr, 10));

  State state{kBoys - 1, 1};
  for (int day = 1; day <= kDays; ++day) {
    for (int step = 0; step < kStepsInDay; ++step) state = advance(state, beta, gamma);
    std::printf("%ld\n", negative_binomial(state.infected, phi_inv, generator));
  }
}
