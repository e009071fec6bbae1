"""Beta draws and Boltzmann top-k beside NumPy. `python -m bench.draws`"""

from collections.abc import Callable
from functools import partial
from timeit import repeat

import numpy as np

from palate._ext.betas import beta_draws
from palate._ext.sampling import Picker
from palate.records import Floats

_random = np.random.default_rng(0)


def compare(name: str, ours: Callable[[], object], numpy: Callable[[], object]) -> None:
    turns = [[min(repeat(call, number=50, repeat=3)) for call in (ours, numpy)] for _ in range(15)]
    own, other = np.min(turns, axis=0) / 50 * 1e6
    print(f"{name:48}{own:9.1f}{other:9.1f}{other / own:8.1f}x")


def gumbel_top(scores: Floats, slots: int, with_propensities: bool) -> object:
    noisy = scores + _random.gumbel(size=len(scores))
    best = np.argpartition(-noisy, slots)[:slots]
    best = best[np.argsort(-noisy[best])]
    if not with_propensities:
        return best
    weights = np.exp(scores - scores.max())
    return best, weights[best] / (weights.sum() - np.cumsum(weights[best]) + weights[best])


def main() -> None:
    print(f"{'':48}{'ours, µs':>9}{'NumPy':>9}")
    for count in 256, 16_384:
        shown = _random.lognormal(3, 2, count).astype(int)
        hits = _random.binomial(shown, 0.1)
        for name, alphas in ("posteriors", 1.0 + hits), ("no hit yet", np.ones(count)):
            betas = 9.0 + shown - hits
            compare(
                f"{count:,} Beta draws, {name}",
                partial(beta_draws, alphas.astype(float), betas, int(_random.integers(2**62))),
                partial(_random.beta, alphas, betas),
            )
    picker, seeds = Picker(2000), iter(range(2**62))
    for count, slots in (500, 20), (2000, 100):
        scores = _random.standard_normal(count).astype(np.float32)

        def pick(scores: Floats = scores, slots: int = slots) -> int:
            return picker.pick(scores, len(scores), slots, 1, next(seeds))

        for whole in True, False:
            name = f"{slots} of {count:,}, NumPy {'with' if whole else 'without'} propensities"
            compare(name, pick, partial(gumbel_top, scores, slots, whole))


if __name__ == "__main__":
    main()
