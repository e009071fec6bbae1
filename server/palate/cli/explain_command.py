"""palate explain"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from palate.cli.remote import add_server_arguments, connected, shown
from palate.errors import InputError

if TYPE_CHECKING:
    from palate.v1.feed_pb2 import ExplainItemResponse, Feature, PastPage, Scoring

_RULES = {
    "hidden": "it is hidden or deleted",
    "expired": "it has expired",
    "unlisted": "events name it, but it is not in the catalogue",
    "own_post": "it is the user's own post",
    "blocked_author": "a block or a mute stands between the user and its author",
    "feed_filter": "it does not match the feed's filter",
    "authors": "the feed keeps to other authors (authors)",
    "candidates": "other sources took all the room for candidates (candidates)",
    "draw": "the feed draws its slots, and this draw missed it",
    "disliked": "the user disliked it",
    "engaged_hold_back": "the user has engaged with it (engaged_hold_back_hours)",
    "seen_hold_back": "the user has lately seen it (seen_hold_back_hours)",
    "served_hold_back": "the user was lately served it (served_hold_back_hours)",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("user", nargs="?", default="", help='a user id, or "" for a stranger')
    parser.add_argument("item", nargs="?", default="", help="an item id")
    parser.add_argument("--feed", default="", metavar="NAME", help="(default: home)")
    parser.add_argument("--size", type=int, default=20, help="of the page (default: 20)")
    parser.add_argument("--feed-id", default="", metavar="ID", help="also show this past page")
    parser.add_argument(
        "--features", type=int, default=10, metavar="N", help="to list (default: 10)"
    )
    parser.add_argument("--json", action="store_true", help="print the whole answer as JSON")
    add_server_arguments(parser)


def run(arguments: Namespace) -> None:
    from google.protobuf.json_format import MessageToJson

    from palate.v1.feed_pb2 import ExplainItemRequest
    from palate.v1.feed_pb2_grpc import FeedServiceStub

    if not (arguments.item or arguments.feed_id):
        raise InputError("name a user and an item, or a past page by --feed-id")
    request = ExplainItemRequest(
        user_id=arguments.user,
        item_id=arguments.item,
        feed=arguments.feed,
        page_size=max(min(arguments.size, 2**31 - 1), -1),
        feed_id=arguments.feed_id,
    )
    with connected(arguments) as channel:
        answer = FeedServiceStub(channel).ExplainItem(request, timeout=60)
    if arguments.json:
        print(MessageToJson(answer, preserving_proto_field_name=True))
        return
    most = max(arguments.features, 0)
    then = _past(answer.past_page, bool(arguments.item), most) if arguments.feed_id else ()
    for line in (*then, *(_present(answer, most) if arguments.item else ())):
        print(shown(line, 400))


def _present(answer: "ExplainItemResponse", most: int) -> Iterator[str]:
    standing = f"{answer.rank} among {answer.candidates} candidates"
    if answer.slot:
        yield f"Now: shown in slot {answer.slot}. It ranks {standing}."
        yield f"The viewer reads: {answer.reason.text}"
    elif answer.rules:
        causes = (_RULES.get(rule, f"of the setting {rule}") for rule in answer.rules)
        yield f"Now: dropped, because {'; and '.join(causes)}. It would rank {standing}."
    elif answer.sources:
        yield f"Now: outranked. It ranks {standing}."
    else:
        yield f"Now: no source proposes it. It would rank {standing}."
    if answer.sources:
        yield f"Sources: {', '.join(answer.sources)}"
    yield f"Score: {answer.scoring.score:.3f}"
    yield from _shares(answer.scoring, most)
    for evidence in answer.evidence:
        yield f"Evidence: {evidence.attribute or 'a review says'}: {evidence.text}"
    for ripple in answer.ripples:
        yield f"RippleNet: {' - '.join(ripple.triples)} ({ripple.weight:+.3f})"


def _past(page: "PastPage", about_item: bool, most: int) -> Iterator[str]:
    yield (
        f"Served at {page.time.ToDatetime():%Y-%m-%d %H:%M:%S} UTC to "
        f"{page.user_id or 'a stranger'}: feed {page.feed}, bundle {page.bundle or 'none'}."
    )
    for slot, item in enumerate(page.items, 1):
        mark = ">" if slot == page.slot else " "
        yield f"{mark}{slot:3}  {item.source:12}  p={item.propensity:<6.3g}  {item.item_id}"
    if page.rank:
        standing = f"{page.rank} among {page.candidates} candidates"
        yield f"Then: it ranked {standing}, with a score of {page.scoring.score:.3f}."
    elif about_item and not page.slot:
        yield "Then: it was no candidate." if page.candidates else "Then: it was not on the page."
    if any(feature.contribution for feature in page.scoring.features):
        yield "The trees' score then, before any second pass, dislike penalty or boost:"
        yield from _shares(page.scoring, most)
    elif page.scoring.features:
        yield "Its first features then. Their contributions are known only while its bundle serves:"
        yield from (f"  {one.name:28} {_value(one)}" for one in page.scoring.features[:most])
    if about_item:
        yield ""


def _shares(scoring: "Scoring", most: int) -> Iterator[str]:
    listed, rest = scoring.features[:most], scoring.features[most:]
    rows = [("the mean score", "", scoring.base)]
    rows += [(one.name, _value(one), one.contribution) for one in listed]
    if rest:
        rows.append((f"{len(rest)} other features", "", sum(one.contribution for one in rest)))
    changes = ("second_pass", "dislike_penalty", "boosts")
    rows += [(name, "", getattr(scoring, name)) for name in changes if getattr(scoring, name)]
    yield from (f"  {share:+8.3f}  {name:28} {value}".rstrip() for name, value, share in rows)


def _value(feature: "Feature") -> str:
    return f"{feature.value:.4g}" if feature.HasField("value") else "missing"
