"""An image file into the square of pixels that an encoder reads."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from palate.encoders.spec import Crop, Pixels
from palate.errors import InputError
from palate.records import MediaKind
from palate.storage.media import check_media_size

MAX_JPEG_PIXELS = 110_000_000
MAX_PIXELS = 50_000_000  # other formats are decoded at full size, at up to 16 bytes a pixel
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "AVIF", "BMP", "TIFF")
_REMEDY = "send a JPEG, PNG, WebP, GIF, AVIF, BMP or TIFF"
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
# Cheap ways to shrink stop at this multiple of the final size, and the real filter does the rest.
_DRAFT_GAP = 1.5
_REDUCING_GAP = 3.0
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_picture(path: Path, crop: Crop) -> Pixels:
    """RGB, (size, size, 3). Of an animation, the first frame."""
    with decoding(path, "image") as file, warnings.catch_warnings(action="ignore"):
        image = _open(file)
        least = round(crop.resize * _DRAFT_GAP)
        image.draft(None, (least, least))
        image.load()
        return middle_square(_upright(image), crop)


@contextmanager
def decoding(path: Path, kind: MediaKind) -> Iterator[BufferedReader]:
    """The open file. Whatever goes wrong with it becomes the reason that marks its item."""
    try:
        with path.open("rb") as file:
            check_media_size(kind, os.fstat(file.fileno()).st_size)
            yield file
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"the file is gone from the data folder; send the {kind} again") from None
    except Exception as error:  # on a damaged file, decoders raise nearly every type
        raise InputError(f"the file is damaged or cut short; export the {kind} again") from error


def middle_square(image: Image.Image, crop: Crop) -> Pixels:
    """What scaling all of the image and then cropping gives, for the cost of the kept part."""
    image = _with_plain_channels(image)
    corner, far_corner = [], []
    for side in image.size:
        scaled = crop.resize * side // min(image.size)
        margin = (scaled - crop.size) // 2
        corner.append(margin * side / scaled)
        far_corner.append((margin + crop.size) * side / scaled)
    square = image.resize(
        (crop.size, crop.size),
        Image.Resampling[crop.resample.upper()],
        (corner[0], corner[1], far_corner[0], far_corner[1]),
        _REDUCING_GAP,
    )
    if square.mode == "RGBA":
        square = Image.alpha_composite(Image.new("RGBA", square.size, "white"), square)
    return np.array(square.convert("RGB"))


def _open(file: BufferedReader) -> Image.Image:
    head = file.peek(12)
    too_large = (
        f"shrink it to at most {MAX_JPEG_PIXELS:,} pixels as a JPEG, or {MAX_PIXELS:,} otherwise"
    )
    try:
        image = Image.open(file, formats=_FORMATS)
    except Image.DecompressionBombError:
        raise InputError(f"the image has too many pixels; {too_large}") from None
    except UnidentifiedImageError:
        if head[4:8] == b"ftyp" and head[8:12] in _HEIC_BRANDS:
            raise InputError(f"the file is HEIC, which Palate does not read; {_REMEDY}") from None
        raise InputError(f"the file is no image that Palate reads; {_REMEDY}") from None
    limit = MAX_JPEG_PIXELS if image.format in ("JPEG", "MPO") else MAX_PIXELS
    if image.width * image.height > limit:
        raise InputError(f"the image has {image.width:,} by {image.height:,} pixels; {too_large}")
    return image


def _upright(image: Image.Image) -> Image.Image:
    turn = None
    with suppress(Exception):  # damaged metadata is no reason to lose the pixels
        turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def _with_plain_channels(image: Image.Image) -> Image.Image:
    """L, RGB or RGBA, at 8 bits. Pillow would clip deeper greys instead of scaling them."""
    if image.mode.startswith("I;16"):
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("I", "F"):  # these have no fixed white
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
        return Image.fromarray((values * (255 / (values.max() or 1))).astype(np.uint8))
    if image.has_transparency_data:
        return image if image.mode == "RGBA" else image.convert("RGBA")
    return image if image.mode in ("L", "RGB") else image.convert("RGB")
