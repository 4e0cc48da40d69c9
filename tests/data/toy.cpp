// x = theta + N(0, 1), with faults on request.
//
// usage: toy THETA SEED, or toy alone as a stream worker.
// FAULT names the fault, which strikes one seed in EVERY. Runs leave their traces in the directory TRACES.

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>

namespace {

std::string setting(const char* name, const char* absent) {
  const char* value = std::getenv(name);
  return value ? value : absent;
}

int trace(const std::string& name, int flags) {
  return open((setting("TRACES", ".") + "/" + name).c_str(), O_WRONLY | O_CREAT | flags, 0644);
}

bool first_attempt(long seed) { return trace("seen-" + std::to_string(seed), O_EXCL) >= 0; }

// Whether this attempt, counted over all processes, is among those from DOWN_FROM up to DOWN_UNTIL.
bool is_down() {
  if (!std::getenv("DOWN_FROM")) return false;
  const int attempts = trace("attempts", O_APPEND);
  const long attempt = write(attempts, ".", 1) == 1 ? lseek(attempts, 0, SEEK_CUR) : 0;
  close(attempts);
  return attempt > std::stol(setting("DOWN_FROM", "0")) && attempt <= std::stol(setting("DOWN_UNTIL", "999999999"));
}

// The lock is free again only when both processes are gone.
void hang_with_a_child() {
  flock(trace("hanging", 0), LOCK_SH);
  if (fork() == 0) close(trace("forked", 0));
  sleep(600);
  std::exit(0);
}

void simulate(double theta, long seed) {
  std::mt19937_64 generator(seed);
  const double x = theta + std::normal_distribution<double>()(generator);
  const double chance = std::uniform_real_distribution<double>()(generator);
  const std::string fault = seed % std::stol(setting("EVERY", "1")) == 0 ? setting("FAULT", "") : "";

  if (is_down()) {
    std::fputs("no licence\n", stderr);
    if (setting("DOWN_AS", "exit") == "exit") std::exit(9);
    std::puts("fail: no licence");
    std::fflush(stdout);
    return;
  }
  if (fault == "crash_once" && first_attempt(seed)) raise(SIGSEGV);
  if (fault == "fail_above_zero" && theta > 0 && chance < 0.8) std::exit(3);
  if (fault == "slow_above_zero") usleep(1000 * (theta < 0 ? 1 : std::stoi(setting("MILLISECONDS", "4"))));
  if (fault == "hang" || (fault == "hang_once" && first_attempt(seed))) hang_with_a_child();
  if (fault == "killed_once" && first_attempt(seed)) raise(SIGKILL);
  if (fault == "crash") raise(SIGSEGV);
  if (fault == "extra_line_once" && first_attempt(seed)) std::puts("0.25");
  while (fault == "flood") std::puts("1 2 3 4 5 6 7 8 9");

  if (fault == "garbage") {
    std::puts("what?");
  } else if (fault == "declared" || (fault == "declared_above_zero" && theta > 0)) {
    std::puts("fail: no convergence");
  } else {
    std::printf("%.9g\n", x);
  }
  const int calls = trace("calls", O_APPEND);
  dprintf(calls, "%ld %.17g\n", seed, theta);
  close(calls);
  std::fflush(stdout);
}

}  // namespace

int main(int count, char** arguments) {
  if (count == 3) {
    simulate(std::atof(arguments[1]), std::atol(arguments[2]));
    return 0;
  }
  double theta;
  for (long seed; std::scanf("%ld %lf", &seed, &theta) == 2;) simulate(theta, seed);
}
