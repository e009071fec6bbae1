"""A worker lets go of a catalogue and a bundle that it no longer serves."""

import gc
import weakref

from palate.config import Settings
from palate.feed.live import Generation
from palate.feed.ranking import Tally
from palate.state.columns import empty_columns
from palate.state.control import generation_folder
from palate.state.counters import ActionWeights


def test_a_generation_is_freed_without_the_collector(tmp_path):
    """Workers freeze the collector after they have opened their first."""
    (folder := generation_folder(tmp_path, 1)).mkdir(parents=True)
    empty_columns(folder)
    generation = Generation(tmp_path, "", 1, ActionWeights(Settings()), Tally())
    with generation.lend() as first:
        pass
    with generation.lend() as second, generation.lend() as third:
        assert second is first and third is not first
    items = weakref.ref(generation.columns.items)
    gc.disable()
    try:
        del generation, first, second, third
        assert items() is None
    finally:
        gc.enable()
