"""The operator's templates for each language, ready to fill."""

from collections.abc import Mapping, Sequence
from string import Formatter

from palate.config.reasons import DEFAULT_LANGUAGE, ENGLISH, Templates
from palate.v1.feed_pb2 import ReasonKind

_KINDS = [name.removeprefix("REASON_KIND_").lower() for name in ReasonKind.keys()]  # noqa: SIM118
_LONGEST_TAG = 35


class Wording:
    def __init__(self, templates: dict[str, str]) -> None:
        self._templates = templates
        # For each kind, the text before, between and after the places of the item's title.
        self.around_item = tuple(_split(templates.get(kind, "")) for kind in _KINDS)

    def say(self, name: str, **words: str) -> str:
        return self._templates[name].format(**words)

    def listed(self, words: Sequence[str]) -> str:
        parts = self.say("separator").join(words[:-1]), words[-1]
        return self.say("last_separator").join(filter(None, parts))


class Languages:
    """What a language lacks comes from its parent, as pt is of pt-BR, and then the default."""

    def __init__(self, settings: Mapping[str, Templates]) -> None:
        given = {_normal(tag): templates.given() for tag, templates in settings.items()}
        default = ENGLISH | given.get(DEFAULT_LANGUAGE, {})
        self._default, self._wordings = Wording(default), {}
        for tag in given:
            templates = dict(default)
            for ancestor in reversed(_lineage(tag)):
                templates |= given.get(ancestor, {})
            self._wordings[tag] = Wording(templates)

    def of(self, tag: str) -> Wording:
        for ancestor in _lineage(_normal(tag[:_LONGEST_TAG])) if tag else ():
            if ancestor in self._wordings:
                return self._wordings[ancestor]
        return self._default


def _normal(tag: str) -> str:
    return tag.lower().replace("_", "-")


def _lineage(tag: str) -> list[str]:
    parts = tag.split("-")
    return ["-".join(parts[:end]) for end in range(len(parts), 0, -1)]


def _split(template: str) -> list[bytes]:
    pieces = [b""]
    for text, name, _, _ in Formatter().parse(template):
        pieces[-1] += text.encode()
        pieces += [b""] * (name == "item")
    return pieces
