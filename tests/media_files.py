"""Small pictures and clips, as the bytes of their files."""

import io
from fractions import Fraction

import av
import numpy as np
from PIL import Image

RED, GREEN, BLUE, WHITE = (220, 30, 30), (30, 200, 30), (30, 30, 220), (255, 255, 255)
# The codec and the pixel format that each container gets unless told otherwise.
_USUAL = {"webm": ("libvpx", "yuv420p"), "gif": ("gif", "rgb8"), "avi": ("mpeg4", "yuv420p")}


def pixels(look, size=(64, 48)):
    """`look` is a colour, an array, or four colours for the quarters in reading order."""
    if isinstance(look, np.ndarray):
        return look
    colours = np.array(look, np.uint8).reshape((2, 2, -1) if np.ndim(look) == 2 else (1, 1, -1))
    return np.array(Image.fromarray(colours).resize(size, Image.Resampling.NEAREST))


def stripes(colour, size=(64, 48), width=8, upright=True):
    columns, rows = np.meshgrid(*map(np.arange, size))
    is_coloured = (columns if upright else rows) // width % 2 == 0
    return np.where(is_coloured[..., None], colour, WHITE).astype(np.uint8)


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def picture(look=RED, format="PNG", size=(64, 48), mode=None, **options):
    return saved(Image.fromarray(pixels(look, size)).convert(mode), format, **options)


def clip(
    looks=(RED,) * 20,
    format="mp4",
    size=(64, 48),
    *,
    rate=10,
    ticks=None,
    codec=None,
    pix_fmt=None,
    rotation=0,
    stretch=None,
    muxer=None,
    **options,
):
    """A frame for each look, shown at its tick of 1 / `rate` seconds. `options` are the codec's."""
    usual_codec, usual_pix_fmt = _USUAL.get(format, ("libx264", "yuv420p"))
    file = io.BytesIO()
    with av.open(file, "w", format, container_options=muxer or {}) as container:
        stream = container.add_stream(codec or usual_codec, rate, options)
        stream.height, stream.width = pixels(looks[0], size).shape[:2]
        stream.pix_fmt = pix_fmt or usual_pix_fmt
        if rotation:
            stream.set_display_rotation(rotation)
        if stretch:
            stream.codec_context.sample_aspect_ratio = Fraction(stretch)
        for tick, look in zip(ticks or range(len(looks)), looks, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels(look, size), "rgb24")
            frame.pts, frame.time_base = tick, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


def song(cover=None):
    """An MP4 of silence. `cover` is a PNG."""
    file = io.BytesIO()
    with av.open(file, "w", "mp4") as container:
        sound = container.add_stream("aac", 8000, layout="mono")
        if cover:
            art = container.add_stream("png")
            art.width, art.height = Image.open(io.BytesIO(cover)).size
            art.pix_fmt, art.disposition = "rgb24", av.stream.Disposition.attached_pic
            packet = av.Packet(cover)
            packet.stream, packet.pts, packet.dts = art, 0, 0
            container.mux(packet)
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 4096), np.float32), "fltp", "mono")
        frame.sample_rate = 8000
        container.mux([*sound.encode(frame), *sound.encode()])
    return file.getvalue()
