"""Seeded requests, page tokens and topic records. `python -m bench.fuzz DATA`

It serves a copy of DATA, and exits with 1 if a process ends, a traceback is logged or a call gets
a status such as INTERNAL or UNKNOWN. `make sanitize FUZZ="DATA ..."` runs it on sanitised kernels.
"""

import argparse
import shutil
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from palate.config import cluster_of
from tests.fuzz.fuzzer import Fuzzer
from tests.server import Server


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[2, 3, 4, 5])
    parser.add_argument("--rounds", type=int, default=1000, help="for each seed")
    arguments = parser.parse_args()
    if cluster_of(arguments.data).kafka:
        sys.exit("a copy of this folder would write to its cluster; give an embedded one")
    outcomes: Counter[tuple[str, str]] = Counter()
    failures = []
    for seed in arguments.seeds:
        with TemporaryDirectory() as folder:
            data, log = Path(folder, "data"), Path(folder, "log")
            shutil.copytree(
                arguments.data, data, ignore=shutil.ignore_patterns("live", "keys.json")
            )
            with Server(data, log=log) as server:
                fuzzer = Fuzzer(server, seed)
                fuzzer.run(arguments.rounds)
            if fuzzer.failures or "Traceback" in log.read_text():
                failures += [f"Seed {seed}:", *fuzzer.failures, log.read_text()[:20_000]]
            outcomes += fuzzer.outcomes
    for (name, status), count in sorted(outcomes.items()):
        print(f"{name:20} {status:20} {count:9,}")
    print(f"{outcomes.total():,} inputs")
    sys.exit("\n".join(failures) or 0)


if __name__ == "__main__":
    main()
