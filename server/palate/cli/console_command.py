"""palate console"""

import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from palate.api.addresses import is_loopback
from palate.cli.remote import KEY_VARIABLE, add_server_arguments, connected, is_encrypted
from palate.errors import InputError

DEFAULT_CONSOLE = "127.0.0.1:50080"
_NO_KEY = "the console keeps no key, so it takes no --key-file; the page asks each visitor for one"


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = f"Note: {_NO_KEY}."
    parser.add_argument(
        "--listen",
        default=DEFAULT_CONSOLE,
        metavar="HOST:PORT",
        help="beyond loopback, the server must have API keys (default: %(default)s)",
    )
    parser.add_argument(
        "--host",
        action="append",
        default=[],
        metavar="NAME",
        help="a name that browsers may reach it by; the server must have API keys",
    )
    add_server_arguments(parser)


def run(arguments: Namespace) -> None:
    if arguments.key_file:
        raise InputError(_NO_KEY)
    os.environ.pop(KEY_VARIABLE, None)
    with connected(arguments) as channel:
        from palate.console.site import Site

        with Site(arguments.listen, channel, arguments.host) as site, suppress(KeyboardInterrupt):
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            if not is_loopback(arguments.listen):
                print("Keys reach the console unencrypted; put HTTPS before it.", file=sys.stderr)
            if _is_overheard(arguments):
                print(f"Keys reach {arguments.server} unencrypted; give --tls.", file=sys.stderr)
            print(f"The console is at {site.url}", flush=True)
            site.serve_forever()


def _is_overheard(arguments: Namespace) -> bool:

    if is_encrypted(arguments):
        return False
    with suppress(InputError):  # gRPC has more forms of address than a server listens on
        return not is_loopback(arguments.server)
    return True
