"""palate feed"""

from argparse import ArgumentParser, Namespace

from palate.cli.serve_command import DEFAULT_ADDRESS
from palate.errors import PalateError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("user", nargs="?", default="", help="a user id (default: a stranger)")
    parser.add_argument(
        "--server", default=DEFAULT_ADDRESS, metavar="HOST:PORT", help="(default: %(default)s)"
    )
    parser.add_argument("--size", type=int, default=10, help="of the page (default: 10)")
    parser.add_argument("--feed", default="", metavar="NAME", help="(default: home)")


def run(arguments: Namespace) -> None:
    show_feed(arguments.server, arguments.user, arguments.size, arguments.feed)


def show_feed(address: str, user_id: str, size: int, feed: str = "") -> None:
    import grpc

    from palate.v1.feed_pb2 import GetFeedRequest
    from palate.v1.feed_pb2_grpc import FeedServiceStub

    size = max(min(size, 2**31 - 1), -1)
    request = GetFeedRequest(user_id=user_id, page_size=size, feed=feed, explain=True)
    try:
        with grpc.insecure_channel(address) as channel:
            items = FeedServiceStub(channel).GetFeed(request, timeout=10).items
    except grpc.RpcError as error:
        if error.code() == grpc.StatusCode.UNAVAILABLE:
            raise PalateError(f"no server answers at {address}; run `palate serve`") from None
        raise PalateError(error.details()) from None
    if not items:
        print("The catalogue has nothing for this user.")
    rows = [(_shown(i.item_id, 24), _shown(i.title, 44), _shown(i.reason.text, 90)) for i in items]
    id_width, title_width = (max((len(row[n]) for row in rows), default=0) for n in (0, 1))
    for slot, (item_id, title, reason) in enumerate(rows, 1):
        print(f"{slot:3}  {item_id:{id_width}}  {title:{title_width}}  {reason}")


def _shown(text: str, width: int) -> str:
    """Control characters in users' text must not reach the terminal."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= width else text[: width - 1] + "…"
