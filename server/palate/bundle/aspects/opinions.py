"""What an English review says of a feature. It would sooner miss an opinion than make one up."""

from palate.bundle.aspects.words import STOP, words_of


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_GOOD = word_set("""
    accurate adorable affordable amazing attractive awesome balanced beautiful beautifully best
    brilliant charming classy clean clear comfortable comfy compelling consistent convenient cool
    cozy crisp cute decent delicious delightful dependable durable easy effective efficient elegant
    engaging enjoyable entertaining excellent exceptional exciting exquisite fabulous fair
    fantastic fast fine flavorful flawless flawlessly fresh friendly fun funny generous good
    gorgeous great gripping handy helpful ideal impeccable impressive incredible intuitive lovely
    lush marvelous neat nice nicely outstanding perfect perfectly phenomenal pleasant pleasing
    polite powerful precise professional prompt quick realistic reasonable reliable responsive rich
    robust rugged secure sleek smooth smoothly solid spacious spotless stable stellar strong
    stunning sturdy stylish superb superior sweet tasty terrific unbeatable useful versatile vibrant
    vivid warm wonderful wonderfully""")
_BAD = word_set("""
    abysmal annoying awful awkward bad badly bland blurry boring brittle broke broken buggy bulky
    cheap cheaply cheesy clumsy clunky confusing cracked cramped crappy cumbersome damaged defective
    difficult dirty disappointing disgusting dreadful dull excessive expensive failed faulty filthy
    flawed flimsy fragile frustrating greasy harsh horrible inaccurate inadequate inconsistent
    inferior lacking lame limited loose lousy mediocre misleading missing muddy muffled nasty noisy
    outrageous overpriced painful pathetic poor poorly predictable pricey ridiculous rough rude
    shoddy sloppy slow sluggish soggy stale stiff sucks tasteless tedious terrible tinny ugly
    unacceptable uncomfortable unfriendly unhelpful unpleasant unreliable unstable unusable useless
    weak wobbly worse worst worthless wrong""")
_LIKING = word_set("love loved loves enjoy enjoyed appreciate adore impressed pleased happy")
_DISLIKING = word_set("hate hated dislike disliked disappointed unhappy")
OPINIONS = dict.fromkeys(_GOOD | _LIKING, 1) | dict.fromkeys(_BAD | _DISLIKING, -1)
# Words whose sense depends on the feature.
_COSTS = word_set("price prices cost costs pricing")
_ON_COSTS = {"low": 1, "cheap": 1, "right": 1, "high": -1, "steep": -1}
_ON_QUALITY = {"high": 1, "top": 1, "low": -1}

_NEGATIONS = word_set("""
    not no never hardly barely without nothing neither nor less lack lacks isn't aren't wasn't
    weren't don't doesn't didn't won't can't cannot couldn't wouldn't isnt arent wasnt dont doesnt
    didnt wont cant""")
_UNREAL = word_set("""
    if unless wish wished would could should might want wanted need needs needed expect expected
    expecting hope hoped hoping supposed looking whether""")
_TURNS = word_set("but however although though yet while whereas because so") | {STOP}
_DEGREES = word_set("""
    very really quite pretty so extremely incredibly super fairly rather just also still simply
    absolutely surprisingly truly totally always a bit little somewhat slightly that as all overall
    actually definitely reasonably especially kinda""")
_LINKS = word_set("""
    is are was were be been seems seem seemed feels feel felt looks look sounds sound works work
    stays remains has have does do did itself""")
_DETERMINERS = word_set("the its their")
_BETWEEN = _DEGREES | _LINKS | _NEGATIONS
FUNCTION_WORDS = _NEGATIONS | _UNREAL | _TURNS | _DEGREES | _DETERMINERS
_REACH = 6


def sentiment(words: list[str], start: int, end: int) -> int:
    """1, -1 or 0, toward the feature between two places."""
    head = words[end - 1]
    own = _ON_COSTS if head in _COSTS else _ON_QUALITY if head == "quality" else {}
    return _after(words, start, end, own) or _before(words, start, own)


def text_sentiment(text: str) -> float:
    """From -1 to 1, whatever the text is about."""
    words = words_of(text.lower())
    signs = [_sign_at(words, at, OPINIONS[w]) for at, w in enumerate(words) if w in OPINIONS]
    return sum(signs) / (len(signs) + 1)


def _after(words: list[str], start: int, end: int, own: dict[str, int]) -> int:
    """As in "the neck is not very smooth" and "the tone of this amp is great"."""
    if end + 3 < len(words) and words[end] in ("of", "on") and words[end + 3] in _LINKS:
        end += 3 * (STOP not in words[end : end + 3])
    # "It sounds great" praises the sound.
    linked = words[end - 1] in _LINKS
    for place, word in enumerate(words[end : end + _REACH], end):
        if word == "too" and linked and words[place - 1] not in _NEGATIONS:
            return -_is_stated(words, start)
        if linked and (sign := own.get(word) or OPINIONS.get(word)):
            if not _NEGATIONS.isdisjoint(words[end:place]):
                sign = -sign
            return sign * _is_stated(words, start) * (not _is_negated(words, start))
        if word not in _BETWEEN and word != "too":
            break
        linked = linked or word in _LINKS or word in _NEGATIONS
    return 0


def _before(words: list[str], start: int, own: dict[str, int]) -> int:
    """As in "no real good grip", "I love the finish" and "great for the price"."""
    place = start - 1
    if place > 0 and words[place] in _DETERMINERS:
        place -= 1
        if place > 0 and words[place] in ("with", "by", "for"):
            place -= 1
        is_value = words[place + 1] == "for" and own is _ON_COSTS and words[place] in _GOOD
        is_liking = words[place] == "like" and not {"i", "don't", "didn't", "not"}.isdisjoint(
            words[max(place - 2, 0) : place]
        )
        if not (is_value or is_liking or words[place] in _LIKING or words[place] in _DISLIKING):
            return 0
        sign = OPINIONS.get(words[place], 1)
    elif place < 0 or not (sign := own.get(words[place]) or OPINIONS.get(words[place], 0)):
        return 0
    return _sign_at(words, place, sign)


def _sign_at(words: list[str], place: int, sign: int) -> int:
    return (-sign if _is_negated(words, place) else sign) * _is_stated(words, place)


def _clause_before(words: list[str], place: int, most: int) -> list[str]:
    for first in range(place, max(place - most, 0), -1):
        if words[first - 1] in _TURNS and words[first - 1] != "so":
            return words[first:place]
    return words[max(place - most, 0) : place]


def _is_negated(words: list[str], place: int) -> bool:
    clause = _clause_before(words, place, 4)
    return not _NEGATIONS.isdisjoint(clause) and "only" not in clause and "and" not in clause


def _is_stated(words: list[str], place: int) -> bool:
    """Not so in "if you want good tone" or "I wish the neck were smooth"."""
    return _UNREAL.isdisjoint(_clause_before(words, place, _REACH))
