"""Trains a second-pass model, or an established library's, and prints its AUC on a fixed split.

    python -m bench.parity mkr ml-100k
    PYTHONPATH=peers python -m bench.parity mkr ml-100k --by recbole

The folder holds MovieLens as CSV files with a graph, DKN's news sample, or Criteo's.
"""

import argparse
import sys
from importlib import import_module
from pathlib import Path
from time import monotonic, process_time

from bench.parity.data import auc, read_split


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["xdeepfm", "dkn", "ripplenet", "mkr"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--by", choices=["palate", "recbole", "recommenders"], default="palate")
    parser.add_argument("--training", choices=["successive", "joint", "alternate"], default="")
    parser.add_argument("--shuffled", action="store_true", help="split at random, not by time")
    parser.add_argument("--no-graph", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    arguments, given = parser.parse_args(), " ".join(sys.argv[1:])
    del sys.argv[1:]  # RecBole would read them
    split = read_split(arguments.data, arguments.shuffled)
    if arguments.no_graph:
        split = split._replace(
            triples=split.triples[:0], entities=split.entities[: len(split.titles)]
        )
    side = import_module(f"bench.parity.by_{arguments.by}")
    started, used = monotonic(), process_time()
    score = side.train(arguments.model, split, arguments.seed, arguments.training)
    times = f"{monotonic() - started:.0f} s, {process_time() - used:.0f} s of CPU"
    valid, test = (auc(pairs, score(pairs)) for pairs in (split.valid, split.test))
    print(f"{given}: validation {valid:.4f}, test {test:.4f} on {len(split.test):,} pairs; {times}")


if __name__ == "__main__":
    main()
