"""palate compact"""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "It can run beside a server. Feeds go on; writes wait while the file is rewritten."
    )


def run(arguments: Namespace) -> None:
    from palate.state.compaction import compact
    from palate.storage.media import remove_unused_media
    from palate.storage.opening import existing_store

    removed = remove_unused_media(arguments.data, existing_store(arguments.data))
    compact(arguments.data, vacuum=True)
    print("Compacted: the records of deleted users are off the disk.")
    if removed:
        print(f"Images and videos removed, as no item has them: {removed:,}.")
