"""palate compact"""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "It can run beside a server. Feeds go on; writes wait while the file is rewritten."
    )


def run(arguments: Namespace) -> None:
    from palate.state.compaction import compact
    from palate.storage.store import existing_store

    existing_store(arguments.data)
    erased = compact(arguments.data, vacuum=True)
    print(f"Compacted. Users deleted so far, of whom nothing is left: {erased:,}.")
