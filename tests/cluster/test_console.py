"""What the console shows, from a replica that did not take the traffic."""

from tests.cluster.conftest import cluster_table
from tests.console import browse, png
from tests.server import eventually
from tests.test_insight import ask, finished, listed, preview
from tests.watched import Watched


def test_any_replica_has_users_pictures_and_exposure(kafka, valkey, tmp_path):
    settings = cluster_table(kafka, valkey, tmp_path)
    with Watched(tmp_path / "a", settings) as other:
        with Watched(tmp_path / "b", settings) as serving:
            serving.upsert({"item_id": "x", "image": png("red")}, "y", "z")
            (page,) = browse(serving, ["ann"], lambda user: [0], size=2)
        eventually(lambda: len(preview(other).items) == 3)
        assert listed(preview(other, "ann", ("like", "z")).history) == ["z", page.items[0].item_id]
        assert [user.user_id for user in ask(other, "ListActiveUsers").users] == ["ann"]
        assert ask(other, "GetThumbnails", item_ids=["x"]).thumbnails
        report = finished(other, "GetExposure")
        assert [(one.shown, one.clicked) for one in report.positions] == [(1, 1), (1, 0)]
