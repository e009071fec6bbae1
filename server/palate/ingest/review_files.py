"""The reviews among an import's events into records."""

from collections.abc import Iterator

from palate.ingest.tables import Workspace
from palate.records import Review, Reviews, key_of

_RECORD_CHARACTERS = 200_000  # of text, after which a record ends


def review_records(work: Workspace, scale: float) -> Iterator[Reviews]:
    for batch in work.batches(
        """SELECT user_id, item_id, time,
                if(rating IS NULL, 'nan', least(greatest(5 * rating::DOUBLE / ?, 1), 5)), review
            FROM events WHERE review IS NOT NULL
            QUALIFY row_number() OVER (
                PARTITION BY user_id, item_id ORDER BY time DESC, file DESC, line DESC) = 1
            ORDER BY user_id, time, file, line""",
        scale,
    ):
        work.good_rows += len(batch)
        reviews, characters = list[Review](), 0
        for user_id, item_id, time, rating, text in batch:
            if characters > _RECORD_CHARACTERS:
                yield Reviews(reviews)
                reviews, characters = [], 0
            reviews.append(Review(key_of(user_id), key_of(item_id), time, rating, text))
            characters += len(text)
        yield Reviews(reviews)
