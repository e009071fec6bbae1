"""Files as phones, browsers and editors write them, and as networks and disks damage them."""

import struct
import zlib
from random import Random

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

from palate.encoders.clips import FRAMES, read_frames
from palate.encoders.pictures import read_picture
from palate.encoders.spec import Crop
from palate.errors import InputError
from tests.media_files import BLUE, GREEN, RED, WHITE, clip, picture, pixels, saved, song, stripes

CROP = Crop(32, 32)
QUARTERS = (RED, GREEN, BLUE, WHITE)


@pytest.fixture
def read(tmp_path):
    def read(reader, content, crop=CROP):
        (tmp_path / "file").write_bytes(content)
        return reader(tmp_path / "file", crop)

    return read


def quarters(square):
    return square[6::20, 6::20].reshape(4, 3).astype(int)


def near(colours, tolerance=12):
    return pytest.approx(np.array(colours), abs=tolerance)


def counting(count):
    """Frames that show their number in bars, which survives any codec."""
    bits = np.arange(count)[:, None] >> np.arange(8) & 1
    return [np.tile(np.repeat(255 * row, 8)[:, None], (64, 1, 3)).astype(np.uint8) for row in bits]


def numbers(frames):
    assert frames.shape == (FRAMES, 32, 32, 3) and frames.dtype == np.uint8
    return (frames[:, 16, 2::4, 0] > 127) @ (1 << np.arange(8))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "GIF", "AVIF", "BMP", "TIFF"])
def test_each_picture_format_is_read(read, format):
    square = read(read_picture, picture(QUARTERS, format))
    assert square.shape == (32, 32, 3) and square.dtype == np.uint8
    assert quarters(square) == near(QUARTERS)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
def test_a_photo_is_turned_upright(read, format):
    for orientation in range(1, 9):
        image = Image.fromarray(pixels(QUARTERS))
        image.getexif()[0x0112] = orientation
        expected = np.array(ImageOps.exif_transpose(image).resize((32, 32)))
        content = saved(image, format, exif=image.getexif())
        assert quarters(read(read_picture, content)) == near(quarters(expected)), orientation


def test_modes_and_transparency(read):
    def filled(mode, colour):
        return Image.new(mode, (40, 40), colour)

    animation = {"save_all": True, "append_images": [filled("RGB", BLUE)]}
    for content, colour in [
        (saved(filled("RGBA", (0, 0, 0, 0))), WHITE),
        (saved(filled("RGBA", (255, 0, 0, 128)), "WEBP"), (255, 127, 127)),
        (saved(filled("LA", (0, 128))), (127,) * 3),
        (saved(filled("P", 0), transparency=0), WHITE),
        (saved(filled("P", 0), "GIF", transparency=0), WHITE),
        (saved(filled("RGB", RED), transparency=RED), WHITE),
        (saved(filled("I;16", 0x4000)), (64,) * 3),
        (saved(filled("I;16B", 0x4000), "TIFF"), (64,) * 3),
        (saved(filled("F", 0.5), "TIFF"), WHITE),
        (saved(filled("L", 90), "JPEG"), (90,) * 3),
        (saved(filled("1", 1)), WHITE),
        (picture(RED, "JPEG", mode="CMYK"), RED),
        (picture(RED, "JPEG", exif=b"Exif\0\0damaged"), RED),
        *((picture(RED, format, **animation), RED) for format in ("GIF", "MPO")),
        (picture(RED, "WEBP", (40, 40), **animation), RED),
        (picture(RED, size=(1, 1)), RED),
        (picture(RED, size=(30_000, 1)), RED),
    ]:
        assert quarters(read(read_picture, content)) == near([colour] * 4), content[:40]


@pytest.mark.parametrize("size", [(2016, 1512), (333, 801), (100, 60)])
def test_a_picture_is_close_to_a_plain_resize_and_crop(read, size, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8)
    content = saved(Image.fromarray(noise).resize(size), "JPEG")
    square = read(read_picture, content, Crop(256, 224))
    width, height = (256 * side // min(size) for side in size)
    whole = np.array(Image.open(tmp_path / "file").resize((width, height)), int)
    expected = whole[(height - 224) // 2 :, (width - 224) // 2 :][:224, :224]
    assert np.abs(square - expected).mean() < 1.5


def claiming(width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + picture()[24:29]
    return picture()[:12] + header + struct.pack(">I", zlib.crc32(header)) + picture()[33:]


def test_a_picture_that_cannot_be_used_says_why(read, tmp_path):
    for content, reason in [
        (b"", "is empty"),
        (b"<html>404</html>", "no image that Palate reads"),
        (picture(format="EPS"), "no image that Palate reads"),
        (clip(), "no image that Palate reads"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(100), "HEIC"),
        (picture(stripes(RED), "JPEG")[:-200], "cut short"),
        (claiming(8000, 8000), "8,000 by 8,000 pixels"),
        (claiming(60_000, 60_000), "too many pixels"),
        (picture() + bytes(32 << 20), "at most 32 MiB"),
    ]:
        with pytest.raises(InputError, match=reason):
            read(read_picture, content)
    with pytest.raises(InputError, match="is gone"):
        read_picture(tmp_path / "absent", CROP)


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"g": "1"},
        {"g": "7"},
        {"x264-params": "open-gop=1:keyint=24:scenecut=0:b-adapt=0"},
        {"pix_fmt": "yuv420p10le", "format": "mov"},
        {"codec": "libx265", "x265-params": "log-level=none:keyint=30"},
        {"codec": "libsvtav1", "preset": "12"},
        {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
        {"format": "webm", "muxer": {"live": "1"}},  # as from a browser: no duration and no index
        {"format": "webm", "codec": "libvpx-vp9"},
        {"format": "matroska", "ticks": range(90_000, 90_160)},
        {"format": "mpegts", "ticks": range(500, 660)},
        {"format": "mpeg", "codec": "mpeg2video", "rate": 25, "bf": "2"},
        {"format": "avi", "bf": "2"},
        {"format": "avi", "codec": "mjpeg", "pix_fmt": "yuvj420p"},
        {"format": "flv"},
        {"format": "asf", "codec": "wmv2"},
        {"format": "gif"},
    ],
    ids=str,
)
def test_one_frame_comes_from_each_sixteenth(read, how):
    found = numbers(read(read_frames, clip(counting(160), **how)))
    assert np.abs(found - np.arange(5, 160, 10)).max() <= 5, found
    assert (np.diff(found) > 0).all()


@pytest.mark.parametrize("count", [1, 2, 5, 15, 16])
@pytest.mark.parametrize("format", ["mp4", "gif"])
def test_a_short_clip_repeats_its_frames(read, count, format):
    found = numbers(read(read_frames, clip(counting(count), format)))
    assert found.tolist() == sorted(found) and set(found) == set(range(count))
    assert np.ptp(np.bincount(found)) <= 1


def test_frames_are_spaced_in_time_when_the_rate_varies(read):
    content = clip(counting(81), "webm", ticks=[0, *range(80, 160)])
    assert numbers(read(read_frames, content)).tolist() == [0] * 8 + list(range(6, 81, 10))


def test_a_clip_is_shown_as_a_player_would(read):
    for rotation in (0, 90, 180, -90):
        frame = read(read_frames, clip([QUARTERS], rotation=rotation))[0]
        expected = np.rot90(pixels(QUARTERS, (32, 32)), rotation // 90)
        assert quarters(frame) == near(quarters(expected))
    bars = stripes(BLUE, (64, 64), 16)
    stretched = read(read_frames, clip([bars], stretch=2))[0]
    assert quarters(stretched) == near([WHITE, BLUE] * 2)
    clear = saved(Image.new("P", (40, 40)), "GIF", transparency=0)
    assert (read(read_frames, clear) == 255).all()
    assert quarters(read(read_frames, clip([RED], size=(4000, 2)))[0]) == near([RED] * 4)
    hdr = {"x264-params": "colorprim=bt2020:transfer=arib-std-b67:colormatrix=bt2020nc"}
    assert read(read_frames, clip([WHITE], pix_fmt="yuv420p10le", **hdr)).min() > 240


@pytest.mark.parametrize("how", [{"format": "webm"}, {"format": "mpegts"}])
def test_what_is_left_of_a_cut_clip_is_used(read, how):
    content = clip(counting(160), **how)
    found = numbers(read(read_frames, content[: len(content) * 3 // 4]))
    assert found[0] < 10 and 40 < found[-1] < 150


def test_a_clip_that_cannot_be_used_says_why(read):
    for content, reason in [
        (b"", "is empty"),
        (clip()[:600], "cut short"),
        (picture(), "no video that Palate reads"),
        (picture(format="AVIF"), "is a picture"),
        (song(), "no moving picture"),
        (song(cover=picture()), "no moving picture"),
        (clip([RED] * 2, "webm", ticks=[0, 37_000]), "at most an hour"),
        (b"GIF89a" + struct.pack("<HH", 9000, 9000) + picture(format="GIF")[10:], "at most 8K"),
    ]:
        with pytest.raises(InputError, match=reason):
            read(read_frames, content)


def test_a_playlist_is_not_followed(read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.ts").write_bytes(clip(format="mpegts"))
    for playlist in [
        b"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nother.ts\n#EXT-X-ENDLIST\n",
        b"ffconcat version 1.0\nfile other.ts\n",
    ]:
        with pytest.raises(InputError, match="no video that Palate reads"):
            read(read_frames, playlist)
    av.open(tmp_path / "file").close()  # FFmpeg left to itself does follow it


def test_a_mangled_file_gives_pixels_or_a_reason(read, tmp_path):
    random, look = Random(0), stripes(RED)
    formats = ("JPEG", "PNG", "WEBP", "GIF", "AVIF", "BMP", "TIFF")
    samples = [(read_picture, picture(look, format)) for format in formats] + [
        (read_frames, clip(counting(6), format))
        for format in ("mp4", "webm", "gif", "avi", "mpegts")
    ]
    for reader, content in samples * 40:
        mangled = bytearray(content)
        for _ in range(random.randint(1, 4)):
            start = random.randrange(len(mangled) + 1)
            removed, added = random.choice([(1, 1), (4, 4), (0, 9), (50, 0), (len(content), 0)])
            mangled[start : start + removed] = random.randbytes(added)
        try:
            assert read(reader, mangled).shape[-3:] == (32, 32, 3)
        except InputError as error:
            assert "; " in str(error) and str(tmp_path) not in str(error)
