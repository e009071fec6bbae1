"""A video file into evenly spaced frames.

The packets are read twice. The first pass decodes nothing and learns when each frame is shown,
which headers omit or get wrong. The second decodes only what the chosen frames depend on.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.stream import Disposition
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray
from PIL import Image

from palate.encoders.pictures import decoding, middle_square
from palate.encoders.spec import Crop, Pixels
from palate.errors import InputError

FRAMES = 16
MAX_FRAME_PIXELS = 8192 * 4320
MAX_SECONDS = 3600
_MAX_PACKETS = 240 * MAX_SECONDS
_USUAL_RATE = 25
_MAX_STRETCH = 4  # of a pixel that is not square
_REMEDY = "send an MP4, MOV, WebM, MKV, AVI, MPEG, FLV, WMV, Ogg or GIF"
_PICTURE_BRANDS = ("heic", "heix", "mif1", "avif")
_DECODER_OPTIONS = {"max_pixels": str(MAX_FRAME_PIXELS + (1 << 20)), "threads": "1"}  # with padding
# No playlists, and no protocol at all: FFmpeg sees only the bytes that we hand it.
_CONTAINER_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,gif,apng",
    "protocol_whitelist": "none",
}


class _Timeline(NamedTuple):
    """One entry for each packet, in the order of the file."""

    times: NDArray[np.float64]  # seconds
    is_key: NDArray[np.bool_]
    shown: NDArray[np.intp]  # the packets that a player shows, in the order that it does
    seconds: float


def read_frames(path: Path, crop: Crop) -> Pixels:
    """RGB, (FRAMES, size, size, 3): one frame from each sixteenth of the running time."""
    with decoding(path, "video") as file:
        with _video_stream(file) as stream:
            timeline = _read_timeline(stream)
        chosen = _choose_packets(timeline)
        with _video_stream(file) as stream:
            scaler, stretch = VideoReformatter(), float(stream.sample_aspect_ratio or 1)
            squares = {
                place: _square(frame, stretch, scaler, crop)
                for place, frame in _decode(stream, timeline, chosen, crop)
            }
        if 2 * len(squares) < len(set(chosen)):
            raise InputError(
                "most frames are damaged or too large; export the video again, in at most 8K"
            )
        nearest = (min(squares, key=lambda place: abs(place - wanted)) for wanted in chosen)
        return np.stack([squares[place] for place in nearest])


@contextmanager
def _video_stream(file: BufferedReader) -> Iterator[av.VideoStream]:
    file.seek(0)
    try:
        container = av.open(
            file,
            "r",
            options=_DECODER_OPTIONS,
            container_options=_CONTAINER_OPTIONS,
            metadata_errors="ignore",
        )
    except (av.FFmpegError, OSError):
        raise InputError(
            f"the file is cut short, or is no video that Palate reads; {_REMEDY}"
        ) from None
    with container:
        if container.metadata.get("major_brand") in _PICTURE_BRANDS:
            raise InputError("the file is a picture; send it as the item's image")
        streams = [
            stream
            for stream in container.streams.video
            if not stream.disposition & Disposition.attached_pic
        ]
        if not streams:
            raise InputError(f"the file has no moving picture, at most sound; {_REMEDY} with one")
        stream = max(streams, key=lambda stream: bool(stream.disposition & Disposition.default))
        if stream.codec_context is None:
            raise InputError("the video's codec is unknown; convert it to H.264, VP9 or AV1")
        if stream.width * stream.height > MAX_FRAME_PIXELS:
            raise InputError(
                f"the frames have {stream.width:,} by {stream.height:,} pixels; "
                "shrink them to at most 8K, which is 8,192 by 4,320"
            )
        yield stream


def _packets(stream: Any) -> Iterator[Any]:
    """As far as the file can be read."""
    with suppress(av.FFmpegError):
        yield from (packet for packet in stream.container.demux(stream) if packet.size)


def _read_timeline(stream: av.VideoStream) -> _Timeline:
    tick, step = float(stream.time_base or 0), 1 / float(stream.guessed_rate or _USUAL_RATE)
    rows, time = [], -step
    for packet in _packets(stream):
        stamp = packet.dts if packet.pts is None else packet.pts
        time = time + step if stamp is None else stamp * tick
        length = (packet.duration or 0) * tick or step
        rows.append((time, length, packet.is_keyframe, packet.is_discard))
        if len(rows) > _MAX_PACKETS:
            raise InputError(f"the video has over {_MAX_PACKETS:,} frames; send a shorter one")
    times, lengths, is_key, is_cut = np.array(rows, float).reshape(-1, 4).T
    shown = np.flatnonzero(is_cut == 0)
    if not len(shown):
        raise InputError("the video has no frames; export it again")
    shown = shown[np.argsort(times[shown], kind="stable")]
    seconds = times[shown[-1]] + lengths[shown[-1]] - times[shown[0]]
    if round(seconds) > MAX_SECONDS:
        raise InputError(f"the video lasts {seconds:,.0f} seconds; cut it to at most an hour")
    # A frame of an animation is drawn over the last, whatever its flag says.
    if stream.codec_context.name in ("gif", "apng"):
        is_key[:] = False
    return _Timeline(times, is_key != 0, shown, seconds)


def _choose_packets(timeline: _Timeline) -> list[int]:
    """The frame in the middle of each span, or a key frame in that span if it saves decoding."""
    times, shown, span = timeline.times, timeline.shown, timeline.seconds / FRAMES
    middles = times[shown[0]] + (np.arange(FRAMES) + 0.5) * span
    chosen: list[int] = shown[np.searchsorted(times[shown], middles, "right") - 1].tolist()
    keys = shown[timeline.is_key[shown]]
    key_spans = np.floor((times[keys] - times[shown[0]]) / span)
    passed = -1  # the key frame from which the next span's frame is decoded
    for index in reversed(range(FRAMES)):
        inside = keys[key_spans == index]
        if len(inside) and _first_needed(timeline, chosen[index]) != passed:
            chosen[index] = int(inside[np.abs(times[inside] - middles[index]).argmin()])
        passed = _first_needed(timeline, chosen[index])
    return chosen


def _first_needed(timeline: _Timeline, place: int) -> int:
    # A frame that is stored after a key frame but shown before it depends on the previous one.
    usable = timeline.is_key[: place + 1] & (timeline.times[: place + 1] <= timeline.times[place])
    return int(np.flatnonzero(usable).max(initial=0))


def _decode(
    stream: av.VideoStream, timeline: _Timeline, chosen: list[int], crop: Crop
) -> Iterator[tuple[int, av.VideoFrame]]:
    """The chosen frames that can be decoded, each with its packet's place."""
    wanted, needed = set(chosen), np.zeros(max(chosen) + 2, bool)
    for place in wanted:
        needed[_first_needed(timeline, place) : place + 1] = True
    decoder = stream.codec_context
    decoder.thread_count = 1
    decoder.options = dict(_DECODER_OPTIONS)
    if decoder.name in ("h264", "hevc") and min(stream.width, stream.height) >= 2 * crop.resize:
        decoder.options["skip_loop_filter"] = "all"  # shrinking hides the edges of blocks
    decoder.open()  # now, as some decoders would keep the first packet's `skip_frame` for good
    for place, packet in zip(range(max(chosen) + 1), _packets(stream), strict=False):
        if not needed[place]:
            continue
        packet.pts = place  # which comes back on its frame
        decoder.skip_frame = "DEFAULT" if place in wanted else "NONREF"
        frames = []
        with suppress(av.FFmpegError):
            frames += decoder.decode(packet)
        if not needed[place + 1]:
            with suppress(av.FFmpegError):
                frames += decoder.decode(None)
            decoder.flush_buffers()
        yield from ((frame.pts, frame) for frame in frames if frame.pts in wanted)


def _square(frame: av.VideoFrame, stretch: float, scaler: VideoReformatter, crop: Crop) -> Pixels:
    width = frame.width * min(max(stretch, 1 / _MAX_STRETCH), _MAX_STRETCH)
    # Enlarging is left until after the crop, as a thin strip would grow without bound.
    scale = min(1, crop.resize / min(width, frame.height))
    has_alpha = frame.format.has_palette or any(part.is_alpha for part in frame.format.components)
    small = scaler.reformat(
        frame,
        max(1, round(width * scale)),
        max(1, round(frame.height * scale)),
        "rgba" if has_alpha else "rgb24",
        interpolation=crop.resample.upper(),
        threads=1,
    )
    upright = np.rot90(small.to_ndarray(), round(frame.rotation / 90))
    return middle_square(Image.fromarray(upright), crop)
