// A magnet: the Ising model on a square lattice that wraps round, by Swendsen and Wang's (1987) clusters.
//
// Usage: ising COUPLING SEED. Writes spins.bin: 32 rows of 32 bytes, each 1 or -1.

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <numeric>
#include <random>

constexpr int side = 32;
constexpr int sites = side * side;
// Enough to forget the start, even at the critical coupling.
constexpr int sweeps = 80;

using Spins = std::array<std::int8_t, sites>;
using Parents = std::array<int, sites>;

int root(Parents& parents, int site) {
  while (parents[site] != site) {
    parents[site] = parents[parents[site]];
    site = parents[site];
  }
  return site;
}

// Joins equal neighbours by chance, and gives each cluster a new spin.
void sweep(Spins& spins, double coupling, std::mt19937_64& generator) {
  std::bernoulli_distribution joins(1 - std::exp(-2 * coupling)), coin;
  Parents parents;
  std::iota(parents.begin(), parents.end(), 0);
  for (int site = 0; site < sites; ++site) {
    for (const int neighbour : {site / side * side + (site + 1) % side, (site + side) % sites}) {
      if (spins[site] == spins[neighbour] && joins(generator)) {
        const int joined = root(parents, site);
        parents[joined] = root(parents, neighbour);
      }
    }
  }
  Spins fresh;
  for (auto& spin : fresh) spin = coin(generator) ? 1 : -1;
  for (int site = 0; site < sites; ++site) spins[site] = fresh[root(parents, site)];
}

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fprintf(stderr, "usage: ising COUPLING SEED\n");
    return 2;
  }
  const double coupling = std::atof(argv[1]);
  std::mt19937_64 generator(std::strtoul(argv[2], nullptr, 10));
  Spins spins;
  spins.fill(1);
  for (int count = 0; count < sweeps; ++count) sweep(spins, coupling, generator);
  std::ofstream file("spins.bin", std::ios::binary);
  file.write(reinterpret_cast<const char*>(spins.data()), sites);
  return file.flush() ? 0 : 1;
}
