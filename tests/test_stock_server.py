"""The benchmarks' rival must do the same job, or the comparison means nothing."""

from bench.stock_server import StockFeeds
from palate.v1.feed_pb2 import GetFeedRequest


def test_the_stock_assembly_serves_much_the_same_pages(served):
    served.settle()
    stock, shared = StockFeeds(served.data), 0
    for user in (f"user-{number}" for number in range(20)):
        page = stock.GetFeed(GetFeedRequest(user_id=user, page_size=20), None)
        shared += len({item.item_id for item in page.items} & set(served.feed(user, 20)))
    assert shared > 0.7 * 400
