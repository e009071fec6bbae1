"""palate demo"""

import shlex
import subprocess
import sys
import threading
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path

from palate.cli.console_command import DEFAULT_CONSOLE
from palate.cli.feed_command import show_feed
from palate.cli.remote import server_arguments
from palate.cli.serve_command import DEFAULT_ADDRESS, serve_until_signalled
from palate.errors import InputError

_USER = "user-17"
_MARK = "demo.txt"
_SETTINGS = '[encoder]\nimage = ""  # the pictures are abstract, so no model need read them\n'


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--listen", default=DEFAULT_ADDRESS, metavar="HOST:PORT", help="(default: %(default)s)"
    )
    parser.add_argument(
        "--console", default=DEFAULT_CONSOLE, metavar="HOST:PORT", help="(default: %(default)s)"
    )
    parser.add_argument(
        "--visitors",
        type=int,
        default=5000,
        metavar="N",
        help="simulated ones, who come over ten minutes or so (default: %(default)s)",
    )


def run(arguments: Namespace) -> None:
    data, running = arguments.data, ExitStack()
    _prepare(data)
    program = Path(sys.argv[0])
    palate = shlex.quote(str(program)) if program.name == "palate" else "palate"

    def show(address: str) -> None:
        print(f"\nThe feed of {_USER}:\n")
        show_feed(server_arguments(address), _USER, 10)
        server = "" if address == DEFAULT_ADDRESS else f" --server {address}"
        if announcement := _start_console(running, arguments.console, address):
            print(f"\n{announcement}/#feed?user={_USER}")
        if arguments.visitors > 0:
            _start_visitors(running, data, arguments.visitors, address)
            print(
                f"{arguments.visitors:,} simulated visitors are on their way, to give it traffic."
            )
        print(
            f"\nServing on {address} until Ctrl-C. In another terminal, try:\n\n"
            f"  {palate} feed user-42{server}\n"
            f"  {palate} evaluate --split last --data {shlex.quote(str(data))}\n"
            f"  {palate} import --data my-data --items items.csv --events events.csv\n\n"
            f"The files in {data / 'files'} show what an import looks like.",
            flush=True,
        )

    with running:
        serve_until_signalled(data, arguments.listen, 1, show)


def _start_console(running: ExitStack, listen: str, server: str) -> str:
    """Returns its first line. If it cannot start, it says why, and the demo goes on."""
    command = [sys.executable, "-P", "-m", "palate", "console", "--listen", listen]
    process = subprocess.Popen([*command, "--server", server], stdout=subprocess.PIPE, text=True)
    running.enter_context(process)
    running.callback(process.terminate)
    assert process.stdout
    return process.stdout.readline().strip()


def _start_visitors(running: ExitStack, data: Path, count: int, server: str) -> None:
    import grpc

    from palate.cli.demo_visitors import FEEDS, Visitors
    from palate.evaluation.experiments import lifecycle
    from palate.evaluation.world.generate import DEMO, generate
    from palate.storage.experiments import all_experiments

    if not all_experiments(data):
        lifecycle.start(data, "personal-or-trending", feeds=FEEDS, metric="ctr", planned_users=2000)
    channel, stopping = running.enter_context(grpc.insecure_channel(server)), threading.Event()
    visitors = Visitors(generate(DEMO, seed=0), channel)
    (thread := threading.Thread(target=visitors.come, args=(count, stopping))).start()
    running.callback(thread.join)
    running.callback(stopping.set)


def _claim(data: Path) -> None:
    """The demo writes events and starts an experiment, so it keeps to a folder that it began."""
    from palate.config import cluster_of
    from palate.storage.opening import holds_data

    is_own = (data / _MARK).exists()
    if cluster_of(data).kafka or (not is_own and (holds_data(data) or (data / "files").exists())):
        raise InputError(f"{data} may hold real data; give the demo a new folder of its own")
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    (data / _MARK).write_text(
        "`palate demo` made this folder, and adds simulated visitors to it.\n"
    )


def _prepare(data: Path) -> None:
    from palate.bundle.shelf import bundle_names
    from palate.config import SETTINGS_FILE
    from palate.evaluation.world.files import files_in, write_files
    from palate.evaluation.world.generate import DEMO, generate
    from palate.evaluation.world.pictures import add_pictures
    from palate.ingest.importer import import_files

    _claim(data)
    files = files_in(data / "files", with_vectors=False)
    if not files.events.exists():
        print("Generating a catalogue of articles, with readers and their events.", flush=True)
        if not (data / SETTINGS_FILE).exists():
            (data / SETTINGS_FILE).write_text(_SETTINGS)
        world = generate(DEMO, seed=0)
        add_pictures(world, write_files(world, data / "files").items)
    if not bundle_names(data):
        from palate.training.train import train

        import_files(data, **files._asdict())
        train(data, lambda line: print(line, flush=True))
