"""The errand that makes a thumbnail. Only pixels go into it, and nothing else of the file."""

from io import BytesIO
from pathlib import Path

from PIL import Image

from palate.encoders.pictures import read_picture
from palate.encoders.spec import Crop
from palate.records import MediaKind
from palate.storage.media import media_path
from palate.storage.sharing import fetch_media

_CROP = Crop(256, 256)


def thumbnail(data: Path, kind: MediaKind, digest: str) -> bytes:
    fetch_media(data, [digest])
    if kind == "image":
        pixels = read_picture(media_path(data, digest), _CROP)
    else:
        from palate.encoders.clips import read_frames

        frames = read_frames(media_path(data, digest), _CROP)
        pixels = frames[len(frames) // 2]
    Image.fromarray(pixels).save(content := BytesIO(), "JPEG", quality=85)
    return content.getvalue()
