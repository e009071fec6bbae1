"""palate demo"""

import shlex
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from palate.cli.feed_command import show_feed
from palate.cli.remote import server_arguments
from palate.cli.serve_command import DEFAULT_ADDRESS, serve_until_signalled
from palate.errors import InputError

_USER = "user-17"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--listen", default=DEFAULT_ADDRESS, metavar="HOST:PORT", help="(default: %(default)s)"
    )


def run(arguments: Namespace) -> None:
    data = arguments.data
    _prepare(data)
    program = Path(sys.argv[0])
    palate = shlex.quote(str(program)) if program.name == "palate" else "palate"

    def show(address: str) -> None:
        print(f"\nThe feed of {_USER}:\n")
        show_feed(server_arguments(address), _USER, 10)
        server = "" if address == DEFAULT_ADDRESS else f" --server {address}"
        print(
            f"\nServing on {address} until Ctrl-C. In another terminal, try:\n\n"
            f"  {palate} feed user-42{server}\n"
            f"  {palate} evaluate --data {shlex.quote(str(data))}\n"
            f"  {palate} import --data my-data --items items.csv --events events.csv\n\n"
            f"The files in {data / 'files'} show what an import looks like.",
            flush=True,
        )

    serve_until_signalled(data, arguments.listen, 1, show)


def _prepare(data: Path) -> None:
    from palate.bundle.shelf import bundle_names
    from palate.evaluation.world import DEMO, generate
    from palate.evaluation.world_files import files_in, write_files
    from palate.ingest.importer import import_files
    from palate.storage.opening import holds_data

    files = files_in(data / "files", with_vectors=False)
    if not files.events.exists():
        if holds_data(data):
            raise InputError(f"{data} holds real data; give the demo a folder of its own")
        print("Generating a catalogue of articles, with readers and their events.", flush=True)
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_files(generate(DEMO, seed=0), data / "files")
    if not bundle_names(data):
        from palate.training.train import train

        import_files(data, **files._asdict())
        train(data, lambda line: print(line, flush=True))
