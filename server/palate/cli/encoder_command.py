"""palate encoder"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from palate.cli.actions import add_actions
from palate.printing import aligned

_ACTIONS = {
    "add": "export a model to ONNX, check it against the original, and keep it",
    "list": "show the encoders that have been added",
    "remove": "delete an encoder; bundles keep their own copies",
}


def add_arguments(parser: ArgumentParser) -> None:
    parsers = add_actions(parser, _ACTIONS)
    add = parsers["add"]
    add.add_argument(
        "model", metavar="MODEL", help="a hub model, or a folder saved by transformers or timm"
    )
    add.add_argument("--name", default="", help="for the settings (default: the end of MODEL)")
    add.add_argument(
        "--precision",
        choices=("auto", "fp32", "int8"),
        default="auto",
        help="auto keeps int8 if its vectors agree with fp32's (default: auto)",
    )
    add.add_argument(
        "--samples",
        nargs="+",
        type=Path,
        default=(),
        metavar="PATH",
        help="to judge int8 on: files with a text on each line, or pictures and folders of them "
        "(default: the imported items, or else generated samples)",
    )
    parsers["remove"].add_argument("name", metavar="NAME", help="as `palate encoder list` shows it")


def run(arguments: Namespace) -> None:
    {"add": _add, "list": _list, "remove": _remove}[arguments.action](arguments)


def _add(arguments: Namespace) -> None:
    from palate.encoders.spec import read_spec
    from palate.training.encoders.shelf import add_encoder

    data, source = arguments.data, arguments.model
    if Path(source).is_dir():
        # Settings name folders from the data folder, and a command from where it is run.
        path, root = Path(source).resolve(), data.resolve()
        source = str(path.relative_to(root) if path.is_relative_to(root) else path)
    folder = add_encoder(
        data, source, arguments.name, arguments.precision, arguments.samples, print
    )
    print("To use it, put this in the settings and run `palate train`:\n\n[encoder]")
    if read_spec(folder).reads == "text":
        print(f'text = "{folder.name}"')
    else:
        print(f'image = "{folder.name}"  # or video = "{folder.name}", to read frames with it')


def _list(arguments: Namespace) -> None:
    from palate.encoders.spec import MODEL_FILE, read_spec
    from palate.training.encoders.shelf import all_encoders

    rows = [("NAME", "READS", "LENGTH", "PRECISION", "MB", "SOURCE")]
    for folder in all_encoders(arguments.data):
        spec, size = read_spec(folder), (folder / MODEL_FILE).stat().st_size / 1e6
        source = spec.source + f", adapted for {spec.adapted_steps} steps" * bool(
            spec.adapted_steps
        )
        rows.append(
            (folder.name, spec.reads, str(spec.length), spec.precision, f"{size:.0f}", source)
        )
    print(aligned(rows) if rows[1:] else "No encoder has been added.")


def _remove(arguments: Namespace) -> None:
    from palate.training.encoders.shelf import remove_encoder

    remove_encoder(arguments.data, arguments.name)
    print(f"Removed {arguments.name}.")
