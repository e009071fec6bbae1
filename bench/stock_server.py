"""The same bundle and profiles, served without Palate's kernels.

One batched FAISS search over the tastes, vectorised NumPy, and XGBoost's own predict, which
bench.forest shows to be faster than TL2cgen. `python -m bench.stock_server DATA ADDRESS`
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import xgboost

from bench.floor_server import THREADS
from palate._ext.tables import NEIGHBOURS, TASTES, THUMB_UP, Tables
from palate.bundle.bundle import RANKER_FOLDER, load_bundle
from palate.bundle.schema import group_of
from palate.config import SOURCES, load_settings
from palate.records import HOUR, User, key_of, wall_clock
from palate.state.counters import ActionWeights
from palate.state.profiles import decode_declared
from palate.storage.opening import open_store
from palate.storage.served import ServedLog
from palate.storage.served_records import ServedPage
from palate.training.ranker import XGBOOST_FILE
from palate.training.saved import current_folder, saved_columns
from palate.v1 import feed_pb2, feed_pb2_grpc
from tests.reference import features, merge, sampling
from tests.reference.viewer import SHORT_TERM, CueFinder, Finder, records, unit_vectors, view


class StockFeeds(feed_pb2_grpc.FeedServiceServicer):
    """It reads the tastes that a Palate server has stored, so it never pays to make them."""

    def __init__(self, data: Path) -> None:
        folder, settings = current_folder(data), load_settings(data)
        self._feed, self._weights = settings.feeds["home"], ActionWeights(settings)
        self._bundle, self._store, self._served = (
            load_bundle(folder),
            open_store(data),
            ServedLog(data, SOURCES, ()),
        )
        self._columns = saved_columns(folder)
        self._find, self._cues = Finder(self._columns), CueFinder(self._bundle)
        self._ids = Tables(self._columns).labels(np.arange(self._columns.count, dtype=np.int32))
        self._booster = xgboost.Booster(
            {"nthread": 1}, model_file=folder / RANKER_FOLDER / XGBOOST_FILE
        )

    def GetFeed(
        self, request: feed_pb2.GetFeedRequest, context: grpc.ServicerContext
    ) -> feed_pb2.GetFeedResponse:
        columns, bundle, feed, now = self._columns, self._bundle, self._feed, wall_clock()
        profile = self._store.profile(key_of(request.user_id))
        user = decode_declared(profile.declared) if profile.declared else User("")
        seen_since = now - int(feed.seen_hold_back_hours * HOUR)
        viewed = view(self._find, self._weights, profile, seen_since, cues=self._cues)
        tastes = np.frombuffer(profile.tastes or bytes(TASTES.itemsize), TASTES)[0]
        latest = viewed.liked[:SHORT_TERM]
        medoids = self._find(tastes["medoids"][tastes["medoids"] != 0])
        queries = unit_vectors(records(columns, np.append(latest, medoids)), "content")
        near = bundle.index.search(queries, NEIGHBOURS + 1)[1]
        proposals = {
            "thumbs": merge.cued(viewed.cues[THUMB_UP]),
            "covisitation": merge.covisited(bundle, viewed),
            "short_term": near[: len(latest)].T.ravel(),
            "long_term": near[len(latest) :].T.ravel(),
            "als": self._find(tastes["picks"]),
            "fresh": columns.fresh,
            "group": bundle.groups[group_of(user)],
            "trending": columns.trending[: 2 * feed.candidates],
        }
        size = request.page_size
        rows, sources = merge.merge(
            columns, viewed, proposals, feed.sources, feed.candidates, size, now
        )
        traits = bundle.facts.schema.traits(user)
        table = features.gather(columns, bundle, viewed, tastes, medoids, traits, rows, now)
        scores = self._booster.inplace_predict(table, predict_type="margin")
        best = sampling.top_k(scores, size)
        response = feed_pb2.GetFeedResponse(feed_id=f"{now:030x}")
        for row, score, source in zip(
            rows[best].tolist(), scores[best].tolist(), sources[best].tolist(), strict=True
        ):
            response.items.add(
                item_id=self._ids[row], score=score, source=SOURCES[source], propensity=1
            )
        packed = columns.items["key"][rows[best]], sources[best], np.ones(len(best), np.float32)
        keys, origins, propensities = (column.tobytes() for column in packed)
        self._served.append(
            ServedPage(
                response.feed_id,
                now,
                request.user_id,
                "home",
                bundle.name,
                0,
                keys,
                origins,
                propensities,
            )
        )
        return response


def main() -> None:
    parser = argparse.ArgumentParser(description="Answer GetFeed with stock parts.")
    parser.add_argument("data", type=Path)
    parser.add_argument("address")
    arguments = parser.parse_args()
    server = grpc.server(ThreadPoolExecutor(THREADS))
    feed_pb2_grpc.add_FeedServiceServicer_to_server(StockFeeds(arguments.data), server)
    server.add_insecure_port(arguments.address)
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    main()
