"""Metrics of replicas that share a log."""

from tests.cluster.conftest import cluster_table
from tests.server import eventually
from tests.watched import Watched


def test_a_click_counts_on_the_replica_that_served_the_page(kafka, valkey, tmp_path):
    settings = cluster_table(kafka, valkey, tmp_path)
    with Watched(tmp_path / "a", settings) as serving, Watched(tmp_path / "b", settings) as other:
        serving.upsert("x", "y")
        page = serving.page("ann")
        other.act("ann", "impression", "x", "y", feed_id=page.feed_id)
        other.act("ann", "click", page.items[0].item_id, feed_id=page.feed_id)
        eventually(lambda: serving.metric("source_clicks_total", source=page.items[0].source) == 1)
        assert serving.metric("source_impressions_total") == 2
        end = serving.metric("log_position")
        eventually(lambda: other.metric("log_position") >= end and other.metric("store_up"))
        assert other.metric("source_impressions_total") == 0
        eventually(lambda: other.metric("topic_report_time_seconds"))
