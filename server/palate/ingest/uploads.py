"""The bytes of images and videos in a call into stored files."""

import io
import re
from pathlib import Path

from palate.errors import InputError
from palate.records import MEDIA_KINDS, Items, Media, MediaKind
from palate.state.writes import check_vector_lengths
from palate.storage.media import Intake, check_media_size
from palate.storage.store import Store
from palate.v1 import data_pb2

_ONE_LINE = rb"[^\x00-\x1f]{1,4096}"  # no image or video is without control bytes
_URL = re.compile(rb"\s*(?:[a-z][a-z\d+.-]+:)?//" + _ONE_LINE + rb"\s*+", re.IGNORECASE)
_PATH = re.compile(rb"(?=.{0,4096}?(?:[/\\]|\.\w))" + _ONE_LINE + rb"\s*+")
_DATA_URL = re.compile(rb"data:[\w.+-]+/")


def attach_uploads(
    data: Path, store: Store, request: data_pb2.UpsertItemsRequest, record: Items
) -> list[str]:
    """Store the files of a request that `record` was made from. Returns the ids that have any."""
    item_ids: list[str] = []
    with Intake(data) as intake:
        for entry, item in zip(request.items, record.items, strict=True):
            for kind in MEDIA_KINDS:
                if content := getattr(entry, kind):
                    if not item_ids:  # the one check that is left, so that a refusal stores nothing
                        check_vector_lengths(store, record)
                    setattr(item, kind, _stored(intake, kind, content))
                    item_ids.append(item.item_id)
    return item_ids


def _stored(intake: Intake, kind: MediaKind, content: bytes) -> Media:
    try:
        check_media_size(kind, len(content))
    except InputError as error:
        return Media(problem=str(error))
    if _DATA_URL.match(content):
        return Media(problem="this is a data URL; decode it and send the file's own bytes")
    if _URL.fullmatch(content):
        return Media(problem="this is a URL, and Palate fetches none; send the file's own bytes")
    if _PATH.fullmatch(content):
        return Media(
            problem="this is a path, which only an import reads; send the file's own bytes"
        )
    return Media(intake.add(io.BytesIO(content)))
