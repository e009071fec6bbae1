"""A Reader's process: `python -m palate.encoders.reading MODALITY FOLDER THREADS`.

It answers batches on the socket that is its standard input, until that closes.
"""

import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import pairwise
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from palate.encoders.reader import CPU_SECONDS, Reading
from palate.encoders.runtime import ItemModel
from palate.encoders.spec import Pixels
from palate.errors import InputError, PalateError
from palate.records import Floats


def main() -> None:
    with Connection(0) as pipe, suppress(EOFError, ConnectionError):
        try:
            read = _load(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
        except PalateError as error:
            return pipe.send(str(error))
        pipe.send("")
        while True:
            pipe.send(read(pipe.recv()))
    return None


def _load(modality: str, folder: Path, threads: int) -> Callable[[list[str]], list[Reading]]:
    if modality == "text":
        from palate.encoders.text import TextEncoder

        encode = TextEncoder(folder, threads).encode
        return lambda texts: list(encode(texts).astype(np.float16))
    if modality == "image":
        from palate.encoders.pictures import read_picture as decode
    else:
        from palate.encoders.clips import read_frames as decode
    model = ItemModel(folder, threads)
    read = partial(_read_file, partial(decode, crop=model.spec.crop), model.vectors)
    return lambda paths: list(map(read, paths))


def _read_file(
    decode: Callable[[Path], Pixels], encode: Callable[[Pixels], Floats], path: str
) -> Reading:
    # The timer counts CPU, so a busy machine is not held against the file. It ends the process.
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        pixels = decode(Path(path))
    except InputError as error:
        return str(error)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    frames = pixels.reshape(-1, *pixels.shape[-3:])
    # A short clip or a slide show repeats its frames.
    is_new = np.array([True, *(not np.array_equal(*pair) for pair in pairwise(frames))])
    return encode(frames[is_new])[is_new.cumsum() - 1].astype(np.float16).ravel()


if __name__ == "__main__":
    main()
