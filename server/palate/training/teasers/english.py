"""What the guard knows of English."""

import re

from palate.bundle.aspects.opinions import word_set

FUNCTION_WORDS = word_set("""
    a about after again all also am an and any are aren't as at be because been before being but by
    can can't could did didn't do does doesn't doing don't down each even ever every for from get
    gets got had has have he he's her here here's hers him his how i i'd i'll i'm i've if in into is
    isn't it it's its just let's like may me might more most much must my never no nor not now of on
    only or our out over really she she's should so some still than that that's the their them then
    there there's these they they're this those through to too under until up us very was wasn't we
    we're were what what's when where which while who who's why will with without won't would you
    you'd you'll you're you've your
""")
NEGATIONS = word_set("no not never without nor neither cannot none non except excluding")

_UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBERS = {word: str(value) for value, word in enumerate(_UNITS.split())}
NUMBERS |= {word: str(10 * value) for value, word in enumerate(_TENS.split(), 2)}
QUANTITY = re.compile(
    r"(dozen|hundred|thousand|[mb]illion|(tr|z|gaz)illion|lakh|crore|half|third|quarter|decade"
    r"|four|fif|six|seven|eigh|nin|ten|eleven|twelf|\w+teen|(twen|thir|for|fif|six|seven|eigh|nine)"
    r"tie)(th)?s?|first|second|twice|thrice|(doubl|tripl|quadrupl|halv)(e|ed|es|ing)|centur(y|ies)"
    r"|(two|three|four|five|ten|hundred)fold|fortnight|duo|trio"
)
# After these, "one" is a pronoun.
BEFORE_PRONOUN = word_set("no this that which every any each")
SIGNS = {"percent": "%", "dollar": "$", "buck": "$", "euro": "€", "cent": "¢"}

OFFER_WORD = re.compile(
    r"free(bies?|ly)?|gratis|complimentary|sales?|discount\w*|deals?|bargains?|coupons?|vouchers?"
    r"|promos?|promotion\w*|offer\w*|clearance|rebates?|cashback|refund\w*|guarant\w*|warrant\w*"
    r"|shipping|ships|deliver(y|ies)|cheap\w*|afford\w*|inexpensive|pric(e|es|ed|ing)|costs?|fees?"
    r"|charges?|pay|payments?|buy|sav(e|es|ings?)|win|prizes?|giveaways?|bonus\w*|gifts?|rewards?"
    r"|trials?|exclusive\w*|(un)?limited|lifetime|reduc(ed|tions?)|slashed|markdowns?|financing"
    r"|subscriptions?|membership|cash|jackpot|sweepstakes?|certified|proven|cures?"
)
OFFER_PHRASE = re.compile(
    r"\b(on (the house|us)|money back|for (nothing|less)|g[ia]v\w+( \w+){0,4} away|no strings"
    r"|(today|tonight|week|weekend|members) only|only (today|tonight)|last chance|(in|of) stock"
    r"|(ends?|expires?) (soon|today|tonight|tomorrow)|while \w+ lasts?|(sell|sells|selling) (out|"
    r"fast)|sold out|(money|extra|everything) off|(easy|hassle \w+) returns|no (risk|interest))\b"
)
