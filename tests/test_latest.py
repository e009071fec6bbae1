"""The log from its end."""

import pytest

from palate.storage.latest import latest_records


class Segments:
    """As a cluster's archive, which decodes a whole segment for any part of it."""

    def __init__(self, size, end):
        self.size, self.end, self.decoded = size, end, 0

    def last_position(self):
        return self.end

    def runs(self, after, end):
        while after < end:
            first, after = after + 1, min((after // self.size + 1) * self.size, end)
            self.decoded += 1
            yield after, [(position, None) for position in range(first, after + 1)]


@pytest.mark.parametrize("size", [1, 7, 100_000])
def test_every_record_comes_once_and_no_segment_is_decoded_often(size):
    store = Segments(size, 10 * size + 3)
    positions = [position for position, _ in latest_records(store, after=2)]
    assert positions == list(range(store.end, 2, -1))
    assert store.decoded <= 45
