"""From an upload to a content vector in service. `python -m bench.uploads DATA PLOTS CLIP`

DATA has a bundle that reads all three modalities, as bench.groceries leaves one. Texts are plots
from PLOTS. Photos and clips are made of the frames of CLIP, and no two have the same bytes.
"""

import argparse
import io
import os
import shutil
import time
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import grpc
import numpy as np

from bench.content import read_plots
from bench.palate_server import Served, palate_server
from bench.processes import cpu_seconds, pinned, pss_bytes
from palate.v1 import data_pb2, data_pb2_grpc, feed_pb2, feed_pb2_grpc
from tests.media_files import picture

Post = Callable[[], data_pb2.Item]
# Size, and frames from one key frame to the next. Phones use 1 or 2 s, and x264 over 8 by default.
CLIPS = {"720p, keys 2 s": (1280, 720, 60), "1080p, keys 2 s": (1920, 1080, 60),
         "1080p, keys 8 s": (1920, 1080, 250)}  # fmt: skip


def frames_of(path: Path) -> Iterator[av.VideoFrame]:
    while True:
        with av.open(path) as container:
            yield from container.decode(video=0)


def thirty_seconds(source: Path, width: int, height: int, keys: int) -> bytes:
    options = {"preset": "superfast", "g": str(keys), "sc_threshold": "0", "crf": "25"}
    with av.open(file := io.BytesIO(), "w", "mp4") as container:
        stream = container.add_stream("libx264", 30, options, width=width, height=height)
        for tick, frame in enumerate(islice(frames_of(source), 900)):
            frame = frame.reformat(width, height)
            frame.pts, frame.time_base, frame.pict_type = tick, Fraction(1, 30), 0
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


def phone_photo(source: Path) -> bytes:
    """Twelve megapixels, with the grain that makes such a file large."""
    scene = next(frames_of(source)).reformat(4032, 3024, "rgb24").to_ndarray()
    grain = np.random.default_rng(0).integers(-8, 9, (*scene.shape[:2], 1))
    return picture((scene + grain).clip(0, 255).astype(np.uint8), "JPEG", quality=90)


def file_posts(field: str, content: bytes) -> Post:
    def post() -> data_pb2.Item:
        tail = b"\0\0\0\x10free" + os.urandom(8)  # decoders pass over it, and the cache cannot
        return data_pb2.Item(**{field: content + tail})  # type: ignore[arg-type]

    return post


class Uploader:
    def __init__(self, server: Served, channel: grpc.Channel) -> None:
        self._server, self._numbers = server, count()
        self._upsert = data_pb2_grpc.DataServiceStub(channel).UpsertItems
        self._similar = feed_pb2_grpc.FeedServiceStub(channel).GetSimilarItems

    def send(self, item: data_pb2.Item) -> str:
        item.item_id = f"upload-{next(self._numbers)}"
        assert not self._upsert(data_pb2.UpsertItemsRequest(items=[item])).marked_items
        return item.item_id

    def delay(self, item: data_pb2.Item) -> float:
        started = time.perf_counter()
        request = feed_pb2.GetSimilarItemsRequest(item_id=self.send(item), page_size=1)
        while [found.source for found in self._similar(request).items] != ["short_term"]:
            time.sleep(0.01)
        return time.perf_counter() - started

    def cpu_per_post(self, posts: list[Post]) -> float:
        """Of every process of the server, with one post in each call."""
        before = cpu_seconds(self._server.pid)
        for post in posts:
            self.send(post())
        self._server.settle()
        return (cpu_seconds(self._server.pid) - before) / len(posts)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time uploads of text, photos and clips.")
    for name in ("data", "plots", "clip"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    plots = iter(read_plots(arguments.plots).values())
    text: Post = lambda: data_pb2.Item(text=next(plots))  # noqa: E731
    photo = file_posts("image", phone_photo(arguments.clip))
    clips = {n: file_posts("video", thirty_seconds(arguments.clip, *s)) for n, s in CLIPS.items()}
    *others, core = sorted(os.sched_getaffinity(0))
    with TemporaryDirectory() as scratch:
        data = shutil.copytree(arguments.data, Path(scratch) / "data")
        with (
            palate_server(data, [core]) as server,
            grpc.insecure_channel(server.address) as channel,
            pinned(others),
        ):
            uploader = Uploader(server, channel)
            print(f"The first text after the start: {uploader.delay(text()):.2f} s")
            print(f"{'':18}{'MB':>6}{'median s':>10}{'worst s':>10}")
            for name, post in {"text": text, "photo": photo, **clips}.items():
                delays = [uploader.delay(post()) for _ in range(5 if name in clips else 20)]
                size = post().ByteSize() / 1e6
                print(f"{name:18}{size:6.1f}{np.median(delays):10.2f}{max(delays):10.2f}")
            for name, post in clips.items():
                seconds = uploader.cpu_per_post(([text] * 6 + [photo] * 3 + [post]) * 8)
                print(f"60% text, 30% photos, 10% {name}: {seconds * 1000:.0f} ms of CPU a post")
            print(f"The server's memory: {pss_bytes(server.pid) / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
