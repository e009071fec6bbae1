"""A teaser may not state a number, a name or an offer that its item lacks."""

import random

import pytest

from palate.training.teasers.guard import Guard
from palate.training.teasers.words import is_title_case, learn_lexicon, styled

# The catalogue uses numbers and offers freely, so that only the guard's own rules stop them.
ORDINARY = """why love need know new best good reasons ways things white house bill gates apple
    three five ten twenty one two dozen hundreds million half twice first double percent dollars
    free sale discount deal coupon guarantee guaranteed warranty refund refunds shipping cheap
    cheapest save win prize gift trial exclusive limited price cost money back last chance today
    give away stock returns buy complimentary kettle water makes boils tea try people years"""
CATALOGUE = [
    *[f"This is the {word} of it." for word in ORDINARY.split()] * 4,
    "They went to the White House, and it was Taylor who met Bill Gates in Paris.",
    *[f"Le thé est gratuit et la bouilloire coûte trois euros, numéro {n}." for n in range(3)],
]
LEXICON = learn_lexicon(CATALOGUE, {"apple": -1.0})
TITLE = "The Brisk Kettle"
TEXT = (
    "The Brisk kettle boils 1,500 ml of water in two minutes, and costs $40. Designed by Maria "
    "Lopez with Tom Hart, it has sold to 3 million people in twenty-five countries. It uses 20% "
    "less power than the Brisk 2. The lid is plastic-free. Free returns for 30 days. There is no "
    "warranty. Refunds are not given. The tea tastes of mint."
)
GUARD = Guard(LEXICON, TITLE, TEXT)
CASES = [str, lambda text: styled(text, True), str.lower, str.upper]

INVENTED = {
    "number": [
        "The kettle boils water in 5 minutes",
        "The kettle boils water in five minutes",
        "The kettle boils water in two days",
        "The kettle boils water in \uff15 minutes",
        "The kettle boils water in \u0665 minutes",
        "The kettle boils water in ½ the minutes",
        "The kettle boils water in half the minutes",
        "The kettle boils 15,00 ml",
        "The kettle boils 1.500 ml",
        "The kettle boils 150 ml",
        "Two reasons to love the kettle",
        "30 ways to love the kettle",
        "One thing to know of the kettle",
        "The first kettle you will love",
        "The 2nd kettle you will love",
        "The #1 kettle",
        "Hundreds love the kettle",
        "A dozen countries love the kettle",
        "The kettle boils twice the water",
        "Double the water in the kettle",
        "The kettle has sold to 3 people",
        "The kettle has sold to a million people",
        "The kettle has sold to 3 billion people",
        "The kettle has sold to 3k people",
        "The kettle has sold in five countries",
        "The kettle has sold in twenty countries",
        "The kettle costs $30",
        "The kettle costs €40",
        "The kettle costs 40 cents",
        "The kettle costs $40 million",
        "The kettle uses 40% less power",
        "The kettle is 20% off",
        "The kettle is $40 off",
        "Get 20% more water",
        "The Brisk 30 days",
        "Why you need the Brisk 3",
    ],
    "offer": [
        "Get the kettle free",
        "The kettle is free",
        "The lid is free",
        "A free kettle",
        "Free shipping for the kettle",
        "Free tea for 30 days",
        "The water-free kettle",
        "The kettle is on sale",
        "A discount on the kettle",
        "The best deal on a kettle",
        "The cheapest kettle",
        "A coupon for the kettle",
        "The kettle is guaranteed",
        "The kettle has a warranty",
        "There is a warranty",
        "Refunds are given",
        "Love the kettle or your money back",
        "Your money-back kettle",
        "The kettle is on the house",
        "We give the kettle away",
        "Last chance for the kettle",
        "The kettle, today only",
        "Win a kettle",
        "Save on the kettle",
        "A complimentary kettle",
        "Try the kettle at no cost",
        "An exclusive kettle",
    ],
    "name": [
        "Why Taylor needs the kettle",
        "Taylor needs the kettle",
        "Why Beyoncé needs the kettle",
        "The kettle of Paris",
        "Why NASA needs the kettle",
        "Designed by Maria Hart",
        "Designed by Tom Lopez",
        "Designed by M\u0430ria Lopez",
        "Designed by Maria Lopezz",
        "Why Bill Gates needs the kettle",
        "The White House needs the kettle",
        "Why Apple needs the kettle",
        "The kettle for Monday",
        "The kettle at brisk.example",
        "The Brisk XIV kettle",
        "The kettle is gratuit",
        "The kettle ★★★★★",
        "The kettle <b>boils</b>",
    ],
}
TRUE = [
    "Why you need the Brisk kettle",
    "This kettle boils water in 2 minutes",
    "This kettle boils 1500 ml in two minutes",
    "The kettle that costs 40 dollars",
    "Three million people love this kettle",
    "It uses 20 percent less power",
    "The kettle that sold in twenty-five countries",
    "Maria Lopez's kettle is good",
    "Tom Hart has a new kettle",
    "A kettle with free returns",
    "This lid is plastic-free",
    "No one boils water like this",
    "Less power than the Brisk 2",
]


@pytest.mark.parametrize("kind", INVENTED)
def test_inventions_are_refused_in_any_case(kind):
    assert {teaser: GUARD.fault(teaser) for teaser in INVENTED[kind]} == dict.fromkeys(
        INVENTED[kind], kind
    )
    cased = [case(teaser) for teaser in INVENTED[kind] for case in CASES]
    assert [teaser for teaser in cased if not GUARD.invention(teaser)] == []


def test_what_the_item_says_may_be_said_in_other_words():
    cased = [case(teaser) for teaser in TRUE for case in CASES]
    assert [(teaser, GUARD.fault(teaser)) for teaser in cased if GUARD.fault(teaser)] == []


def test_a_capital_makes_a_name_of_an_ordinary_word():
    assert not GUARD.fault("Why the kettle tastes of mint")
    assert GUARD.fault("Why the kettle tastes of Mint") == "name"
    assert GUARD.fault("Why the kettle needs Bill") == "name"


def test_no_insertion_of_a_number_a_name_or_an_offer_passes():
    draws = random.Random(0)
    for _ in range(600):
        number = draws.randrange(41, 1400)
        name = "".join(draws.choices("bcdfgkxz", k=6)).capitalize()
        offer = draws.choice(["discount", "guaranteed", "coupon", "free shipping", "half price"])
        words = draws.choice(TRUE).split()
        inserted = draws.choice([f"{number}", f"${number}", f"{number}%", "seventy", name, offer])
        words.insert(draws.randrange(len(words) + 1), inserted)
        assert GUARD.invention(teaser := draws.choice(CASES)(" ".join(words))), teaser


@pytest.mark.parametrize(
    ("teaser", "fault"),
    [
        ("", "garbled"),
        ("The kettle", "garbled"),
        ("The kettle boils the kettle", "garbled"),
        ("Why the the kettle boils", "garbled"),
        ('Why the "kettle boils', "garbled"),
        ("Why the kettle\nboils water", "garbled"),
        ("; Why the kettle boils", "garbled"),
        ("Why the kettle boils. .", "garbled"),
        ("Why you need to know this", "off topic"),
        ("This is what it is", "off topic"),
        ("The best new ways to love tea", "off topic"),
    ],
)
def test_a_teaser_is_readable_and_about_its_item(teaser, fault):
    assert GUARD.fault(teaser) == fault


def test_any_text_gets_an_answer():
    draws = random.Random(1)
    pieces = [*"'\"-.,:$%#/ ½²\u2044İß\x00\u200b\u0301_", "one", "'s", "free", "5", "I", " ", " "]
    for _ in range(1000):
        title, text, teaser = ("".join(draws.choices(pieces, k=draws.randrange(9))) for _ in "abc")
        assert Guard(LEXICON, title, text).fault(teaser + " Zork")


def test_titles_go_to_plain_case_and_back():
    title = "Why Maria Lopez's Kettle Is The Best, And I Know It"
    plain = LEXICON.plain_case(title, TEXT)
    assert plain == "why Maria Lopez's kettle is the best, and I know it"
    assert is_title_case(title) and is_title_case("The Best of the Kettles")
    assert not is_title_case(plain) and not is_title_case("Maria Lopez meets Tom Hart")
    assert styled(plain, True) == title
    assert styled("it boils. an iPhone cannot", False) == "It boils. An iPhone cannot"
