"""Newton's law of cooling, read every five minutes with a noisy thermometer."""

import math
import random
import sys


def simulate(seed: int, rate: float, room: float, sigma: float) -> list[float]:
    # All randomness comes from the seed, so that a run can be repeated.
    generator = random.Random(seed)
    return [
        generator.gauss(room + (90 - room) * math.exp(-rate * minute), sigma) for minute in range(5, 65, 5)
    ]


def main() -> None:
    # Each line has the seed, then the parameters in the workflow's order.
    for line in sys.stdin:
        seed, *theta = line.split()
        print(*simulate(int(seed), *map(float, theta)), flush=True)


if __name__ == "__main__":
    main()
