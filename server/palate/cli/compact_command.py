"""palate compact"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from palate.state.compaction import Compacted, Swept


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "It can run beside a server, which also does this by itself every day, less the vacuum. "
        "Feeds go on; writes wait while the file is rewritten. [upkeep] in DIR/palate.toml says "
        "what is kept."
    )


def run(arguments: Namespace) -> None:
    from palate.state.compaction import compact, sweep
    from palate.storage.opening import existing_store

    existing_store(arguments.data)
    print(describe_compacted(compact(arguments.data, vacuum=True)))
    print(describe_swept(sweep(arguments.data, vacuum=True)))


def describe_compacted(done: "Compacted") -> str:
    words = (
        "Compacted: the records of deleted users are off the disk. "
        f"Records shortened or removed: {done.records:,}. Old events removed: {done.events:,}."
    )
    if done.waiting_events:
        words += f" {done.waiting_events:,} more will go once `palate train` has counted them."
    return words


def describe_swept(done: "Swept") -> str:
    return (
        f"Images and videos removed, as no item has them: {done.media:,}. "
        f"Embeddings: {done.embeddings:,}."
    )
