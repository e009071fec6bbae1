"""What default exploration adds to a feed's CPU. `python -m bench.exploring FOLDER`

FOLDER is that of bench.reference. Some users first report impressions and clicks, so that the
bandits have counts.
"""

import argparse
import os
from functools import partial
from pathlib import Path

import grpc
import numpy as np

from bench.features import feed_request, random_users, server_cpu
from bench.getfeed import LOAD_CORE, SERVER_CORE
from bench.load import GET_FEED
from bench.palate_server import palate_server
from bench.ratios import in_turns
from bench.reference import prepare
from bench.spike import visit
from palate.config import SETTINGS_FILE

PLAIN = "\n[feeds.plain]\nexplore_every = 0\nnewcomer_every = 0\nswap_rate = 0\n"
WARM = "\n[feeds.warm]\ntemperature = 0.5\n"
CASES = (
    ("known users", "home", True),
    ("strangers", "home", False),
    ("with a temperature", "warm", True),
)
RANDOM = np.random.default_rng(0)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time feeds with and without exploration.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    data = prepare(arguments.folder)
    usual = (data / SETTINGS_FILE).read_text() if (data / SETTINGS_FILE).exists() else ""
    (data / SETTINGS_FILE).write_text(usual + PLAIN + WARM)
    os.sched_setaffinity(0, LOAD_CORE)
    try:
        with palate_server(data, SERVER_CORE) as palate:
            with grpc.insecure_channel(palate.address) as channel:
                for user in (*random_users(1000), *(f"new-{n}" for n in range(500))):
                    visit(channel, user, "", RANDOM)
            palate.settle()

            def cpu(feed: str, known: bool) -> float:
                users = [
                    user if known else f"new-{user}-{RANDOM.random()}" for user in random_users()
                ]
                return server_cpu(palate, GET_FEED, [feed_request(u, feed=feed) for u in users])

            print(f"{'':32}{'CPU µs':>9}{'without':>9}{'ratio':>9}")
            for name, feed, known in CASES:
                measures = partial(cpu, feed, known), partial(cpu, "plain", known)
                own, plain, ratio = in_turns(*measures, arguments.rounds)
                print(f"{name:32}{own:9,.0f}{plain:9,.0f}{ratio:9.2f}")
    finally:
        (data / SETTINGS_FILE).write_text(usual)


if __name__ == "__main__":
    main()
