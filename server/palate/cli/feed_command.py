"""palate feed"""

from argparse import ArgumentParser, Namespace

from palate.cli.remote import add_server_arguments, connected, shown


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("user", nargs="?", default="", help="a user id (default: a stranger)")
    parser.add_argument("--size", type=int, default=10, help="of the page (default: 10)")
    parser.add_argument("--feed", default="", metavar="NAME", help="(default: home)")
    parser.add_argument("--language", default="", metavar="TAG", help="of the reasons")
    add_server_arguments(parser)


def run(arguments: Namespace) -> None:
    show_feed(arguments, arguments.user, arguments.size, arguments.feed, arguments.language)


def show_feed(
    server: Namespace, user_id: str, size: int, feed: str = "", language: str = ""
) -> None:
    from palate.v1.feed_pb2 import GetFeedRequest
    from palate.v1.feed_pb2_grpc import FeedServiceStub

    size = max(min(size, 2**31 - 1), -1)
    request = GetFeedRequest(
        user_id=user_id, page_size=size, feed=feed, explain=True, language=language
    )
    with connected(server) as channel:
        items = FeedServiceStub(channel).GetFeed(request, timeout=10).items
    if not items:
        print("The catalogue has nothing for this user.")
    rows = [(shown(i.item_id, 24), shown(i.title, 44), shown(i.reason.text, 90)) for i in items]
    id_width, title_width = (max((len(row[n]) for row in rows), default=0) for n in (0, 1))
    for slot, (item_id, title, reason) in enumerate(rows, 1):
        print(f"{slot:3}  {item_id:{id_width}}  {title:{title_width}}  {reason}")
