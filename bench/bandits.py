"""BMAB's regret beside other forms of Thompson sampling. `python -m bench.bandits`

Three items, and requests at 3.15 a second with two bursts of 18 a second, in each of which another
item is the best. Palate runs whole, on a simulated clock: a stranger asks the `trending` feed for
one item, and reports the impression and any click.
"""

import argparse
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.ratios import ratio_of_sums
from palate.evaluation.simulation.installation import Event, Installation
from palate.records import DAY, SECOND, Item, Reals

CALM_RATE, BURST_RATE, SECONDS = 3.15, 18.0, 1000
CALM_REWARDS = (0.3, 0.4, 0.5)
BURSTS = {(300, 350): (0.8, 0.4, 0.5), (650, 700): (0.3, 0.9, 0.5)}
START = 20_000 * DAY
KEEPER_SECONDS = 0.1


def stream(random: np.random.Generator) -> tuple[Reals, Reals]:
    """Each request's time, and each item's chance of a click then."""
    spans = [(0, SECONDS, CALM_RATE), *((*span, BURST_RATE - CALM_RATE) for span in BURSTS)]
    parts = [random.uniform(a, b, random.poisson(rate * (b - a))) for a, b, rate in spans]
    times = np.sort(np.concatenate(parts))
    chances = np.tile(CALM_REWARDS, (len(times), 1))
    for (first, last), rewards in BURSTS.items():
        chances[(times >= first) & (times < last)] = rewards
    return times, chances


def palate(times: Reals, clicks: Reals, seed: int) -> list[int]:
    played, ticked = [], 0.0
    with TemporaryDirectory() as folder, Installation(Path(folder), START, seed) as server:
        # Ties in popularity go by the order of upserts, so that varies.
        server.upsert([Item(str(n)) for n in np.random.default_rng(seed).permutation(3)], START)
        for number, second in enumerate(times.tolist()):
            now, user = START + int(second * SECOND), f"stranger-{number}"
            if second - ticked >= KEEPER_SECONDS or not number:
                server.tick(now)
                ticked = second
            page = server.feed(user, now, 1, "trending")
            played.append(int(page.item_ids[0]))
            actions = ("impression", "click")[: 1 + int(clicks[number, played[-1]])]
            server.record(
                [Event(user, page.item_ids[0], a, now, page.feed_id) for a in actions], now
            )
    return played


def thompson(
    times: Reals, clicks: Reals, seed: int, discount: float = 1, window: int = 0
) -> list[int]:
    random, counts, played = np.random.default_rng(seed), np.zeros((2, 3)), []
    latest: deque[tuple[int, int]] = deque()
    for outcomes in clicks.astype(int).tolist():
        played.append(arm := int(random.beta(1 + counts[1], 1 + counts[0]).argmax()))
        counts *= discount
        counts[outcomes[arm], arm] += 1
        latest.append((outcomes[arm], arm))
        if 0 < window < len(latest):
            counts[latest.popleft()] -= 1
    return played


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure BMAB's regret.")
    parser.add_argument("--runs", type=int, default=20, help="each on a stream of its own")
    policies: dict[str, Callable[[Reals, Reals, int], list[int]]] = {
        "plain Thompson": thompson,
        **{f"discounted, {d}": partial(thompson, discount=d) for d in (0.98, 0.99, 0.995, 0.998)},
        **{f"window of {w}": partial(thompson, window=w) for w in (100, 200, 400, 800)},
        "Palate's BMAB": palate,
    }
    regrets: dict[str, list[float]] = {name: [] for name in policies}
    for seed in range(parser.parse_args().runs):
        times, chances = stream(random := np.random.default_rng([seed, 1]))
        clicks = (random.random(chances.shape) < chances).astype(float)
        for name, policy in policies.items():
            earned = chances[np.arange(len(times)), policy(times, clicks, seed)]
            regrets[name].append(float((chances.max(axis=1) - earned).mean()))
    print(f"{'':20}{'regret':>8}{'over plain':>12}  95% interval")
    for name, values in regrets.items():
        ratio, low, high = ratio_of_sums(values, regrets["plain Thompson"])
        print(f"{name:20}{np.mean(values):8.4f}{ratio:12.2f}  {low:.2f} to {high:.2f}")


if __name__ == "__main__":
    main()
