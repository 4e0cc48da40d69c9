// Newton's law of cooling, read every five minutes with a noisy thermometer.
#include <cmath>
#include <cstdio>
#include <random>
#include <string>

int main(int argc, char **argv) {
    if (argc != 5) {
        std::fprintf(stderr, "usage: model RATE ROOM SIGMA SEED\n");
        return 2;
    }
    const double rate = std::stod(argv[1]), room = std::stod(argv[2]), sigma = std::stod(argv[3]);
    // All randomness comes from the seed, so that a run can be repeated.
    std::mt19937 generator(std::stoul(argv[4]));
    std::normal_distribution<double> error(0, sigma);
    for (int minute = 5; minute <= 60; minute += 5) {
        std::printf("%.17g\n", room + (90 - room) * std::exp(-rate * minute) + error(generator));
    }
}
