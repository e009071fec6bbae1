"""The manual's pages and their examples, and a reader who follows them."""

import io
import re
import shlex
import subprocess
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import tomlkit

from palate.cli import main, parse
from palate.cli.serve_command import DEFAULT_ADDRESS
from palate_client import Client
from tests.console import Console
from tests.server import PALATE, Server

ROOT = Path(__file__).parent.parent
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
PAGES.append("deploy/README.md")
IN_EFFECT = "# data/palate.toml"


class Example(NamedTuple):
    language: str
    code: str  # of a console block, one command


def text_of(page):
    return (ROOT / page).read_text()


def examples(page, heading=""):
    """Those of the whole page, or from a heading up to the next of any level."""
    text = text_of(page)
    if heading:
        text = re.split(r"(?m)^##+ ", text.partition(f"# {heading}\n")[2])[0]
    found = []
    for language, code in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text):
        if language == "console":
            commands = re.findall(r"(?m)^\$ (.*)", re.sub(r"\\\n\s*", "", code))
            assert commands, f"{page}: start each command with '$ '"
            found += [Example(language, command) for command in commands]
        else:
            found.append(Example(language, code))
    return found


def palate_arguments(command):
    """Those after `palate`, wherever in the line it is, and the file that takes the output."""
    words = shlex.split(command, comments=True)
    if "palate" not in words:
        return None, None
    words = words[words.index("palate") + 1 :]
    return (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)


class Reader(ExitStack):
    """Works in the current folder. Every address becomes that of a test's own server."""

    def __init__(self, get_server=None):
        super().__init__()
        self.get_server, self.names = get_server, {}

    def follow(self, example):
        print(example.code)
        getattr(self, f"_{example.language}")(example.code)

    def _toml(self, code):
        if code.startswith(IN_EFFECT):
            path = Path("data/palate.toml")
            path.parent.mkdir(exist_ok=True)
            settings = tomlkit.loads(path.read_text()).unwrap() if path.exists() else {}
            for name, table in tomlkit.loads(code).unwrap().items():
                settings[name] = settings.get(name, {}) | table
            path.write_text(tomlkit.dumps(settings))

    def _python(self, code):
        if DEFAULT_ADDRESS in code:
            code = code.replace(DEFAULT_ADDRESS, self.get_server().address)
        elif "client." in code and "client" not in self.names:
            self.names["client"] = self.enter_context(Client(self.get_server().address))
        exec(code, self.names)

    def _console(self, command):
        words, output = palate_arguments(command)
        if words is None:
            subprocess.run(["bash", "-ec", command], check=True)
            return
        arguments = parse(words)
        if arguments.command == "serve":
            # The last --listen and --metrics count, and Server adds its own --listen.
            metrics = ["--metrics", "127.0.0.1:0"] if arguments.metrics else []
            server = Server(arguments.data, command=[*PALATE, *words, *metrics])
            self.enter_context(server)
            self.get_server = lambda: server
        elif arguments.command == "console":
            assert self.enter_context(Console(self.get_server(), *words[1:])).send()[0] == 200
        else:
            if hasattr(arguments, "server"):
                words += ["--server", self.get_server().address]
            with redirect_stdout(io.StringIO()) as printed:
                assert main(words) == 0, command
            print(printed.getvalue())
            if output:
                Path(output).write_text(printed.getvalue())
