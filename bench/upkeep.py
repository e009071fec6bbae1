"""The CPU time and memory of backup, restore, export and compaction. `python -m bench.upkeep DATA`.

It compacts DATA: use a copy.
"""

import argparse
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.palate_server import PALATE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    with TemporaryDirectory(dir=data.parent) as scratch:
        backups, restored, out = (Path(scratch, name) for name in ("backups", "restored", "out"))
        runs: list[tuple[list[str | Path], Path, Path]] = [
            (["backup", backups], data, backups),
            (["restore", backups], restored, restored),
            (["export", "all", out], data, out),
            (["compact"], data, data),
        ]
        for words, folder, result in runs:
            command = [*PALATE, *words, "--data", folder]
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise SystemExit(f"palate {words[0]} failed")
            size = sum(path.stat().st_size for path in result.rglob("*") if path.is_file())
            print(
                f"{words[0]}: {usage.ru_utime + usage.ru_stime:.1f} CPU seconds, "
                f"{usage.ru_maxrss >> 10:,} MiB of memory at most, {size >> 20:,} MiB on the disk"
            )


if __name__ == "__main__":
    main()
