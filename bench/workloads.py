"""The generated worlds that benchmarks run on. `python -m bench.workloads NAME FOLDER`."""

import argparse
from pathlib import Path

from palate.evaluation.world.files import Files, write_files
from palate.evaluation.world.generate import DEMO, Shape, generate

SEED = 1

REFERENCE = Shape(
    items=1_000_000,
    users=200_000,
    events=5_000_000,
    topics=64,
    subtopics=32,
    authors=50_000,
    titled=False,
    dimensions=64,
    zipf_exponent=1.35,  # of appeal; event counts then fall off with an exponent of about 1
    new_item_share=0.15,
)

NEWS = Shape(
    items=8_000,
    users=5_000,
    events=300_000,
    authors=240,
    half_life_days=3,
    new_item_share=0.9,
    newcomer_share=0.3,
    impressions=3,
)

WORKLOADS = {"demo": DEMO, "news": NEWS, "reference": REFERENCE}


def write_workload(name: str, folder: Path, end: int | None = None) -> Files:
    return write_files(generate(WORKLOADS[name], SEED, end), folder)


def main() -> None:
    parser = argparse.ArgumentParser(description="Write a workload's items, users and events.")
    parser.add_argument("name", type=str.lower, choices=WORKLOADS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--end", type=int, help="epoch second of the last event (default: now)")
    arguments = parser.parse_args()
    print(*write_workload(arguments.name, arguments.folder, arguments.end), sep="\n")


if __name__ == "__main__":
    main()
