"""A server's chore: `python -m palate.cli.scheduled train|compact|sweep DATA [OPTION]...`.

It stops when its standard input closes.
"""

import os
import sys
import threading
from pathlib import Path

from palate import cli
from palate.cli.compact_command import describe_compacted, describe_swept
from palate.errors import PalateError


def main() -> None:
    name, data, *options = sys.argv[1:]

    def stop_with_keeper() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=stop_with_keeper, daemon=True).start()
    if name == "train":
        sys.exit(cli.main([name, "--data", data, *options]))
    from palate.state.compaction import compact, sweep

    try:
        if name == "compact":
            print(describe_compacted(compact(Path(data))))
        else:
            print(describe_swept(sweep(Path(data))))
    except (PalateError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
