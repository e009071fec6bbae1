"""Fills a page's reserved slots from the keeper's decks, each with an exact probability.

A deck holds some rounds of draws from its arms' posteriors. A slot plays one round, chosen at
random, among the arms that may go there. An arm's chance is the share of the rounds that it wins.
"""

from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int16_t, int32_t, uint8_t, uint64_t

from palate._ext.gate cimport Gate, passes
from palate._ext.layout cimport (
    ARMS, BANDIT, DIFFERENT, DIFFERENT_DECK, DISCOVERY_DECK, EXPLORE, NEWCOMERS_DECK, ROUNDS,
    TRENDING_DECK, Deck, Item, bit_count, logit_code,
)
from palate._ext.randomness cimport uniform
from palate._ext.rules cimport SEARCH_COST, Rules
from palate._ext.selection cimport ranked, score_of, sort_best
from palate._ext.series cimport fill
from palate._ext.tables cimport Tables, row_of
from palate._ext.vectors cimport dots, prefetch, wide_void
from palate._ext.viewer cimport ANCHORS, RECENT, Viewer

ROOM = HANDS * ARMS  # that the arms need behind the candidates

# Log-odds for each standard deviation of affinity: the scale of cosines varies between bundles.
cdef float TASTE_WEIGHT = 1
cdef float UNWANTED = -0.5  # from dislikes and boosts


cdef class Explorer:
    """Deal, merge with it, seat its arms, and then hand it to a Picker."""

    def __init__(self, Viewer viewer not None, int32_t[::1] rows, uint8_t[::1] sources,
                 int32_t[::1] anchors):
        if not rows.shape[0] == sources.shape[0] == anchors.shape[0]:
            raise ValueError("the columns differ in length")
        self.viewer, self.rows, self.sources, self.anchors = viewer, rows, sources, anchors

    def deal(self, const uint8_t[::1] decks, Py_ssize_t slot, Py_ssize_t size, Py_ssize_t lead,
             Py_ssize_t lead_every, Py_ssize_t explore_after, Py_ssize_t explore_every):
        """Start on a page. One deck leads, and discovery has the slots that it leaves."""
        self.decks, self.slot, self.exclusive = decks, slot, lead == DIFFERENT_DECK
        self.trending = self.hands[0].deck = self.hands[1].deck = NULL
        if decks is None:
            return
        if not DISCOVERY_DECK < lead < decks.shape[0] // <Py_ssize_t>sizeof(Deck):
            raise ValueError("no such deck")
        cdef const Deck *all_decks = <const Deck *>&decks[0]
        while lead > TRENDING_DECK and not all_decks[lead].count:
            lead = min(lead - 1, NEWCOMERS_DECK)  # a cohort with no events takes a wider one's
        self.trending = all_decks + TRENDING_DECK
        self._take(self.hands, all_decks + lead, DIFFERENT if self.exclusive else BANDIT,
                   lead_every - 1, lead_every, size)
        self._take(self.hands + 1, all_decks + DISCOVERY_DECK, EXPLORE,
                   explore_after, explore_every, size)

    cdef void _take(self, Hand *hand, const Deck *deck, int source, Py_ssize_t after,
                    Py_ssize_t every, Py_ssize_t size) noexcept:
        cdef Py_ssize_t slot
        hand.source, hand.after, hand.every, hand.count = source, after, every, 0
        for slot in range(self.slot, self.slot + size):
            if _fills(hand, slot):
                hand.deck = deck
                return

    cdef void admit(self, const Gate *gate) noexcept nogil:
        cdef Hand *hand
        cdef Py_ssize_t h, arm
        cdef int32_t row
        for h in range(HANDS):
            hand = self.hands + h
            if hand.deck:
                hand.count = min(max(hand.deck.count, 0), ARMS)
                _find(self.viewer.tables, hand, &self.viewer.marks[0])
                for arm in range(hand.count):
                    row = hand.rows[arm]
                    hand.rows[arm] = row if row >= 0 and passes(gate, self.viewer, row) else -1

    def seat(self, Py_ssize_t count, float[::1] scores):
        """Put the arms behind the candidates, for the rules to see. Returns the new length."""
        cdef Hand *hand
        cdef Py_ssize_t h, arm
        if not 0 <= count <= min(self.rows.shape[0], scores.shape[0]) - HANDS * ARMS:
            raise ValueError("no room for the arms")
        for h in range(HANDS):
            hand = self.hands + h
            hand.first, hand.weighed = count, False
            for arm in range(hand.count if hand.deck else 0):
                self.rows[count], self.anchors[count] = hand.found[arm], -1
                self.sources[count], scores[count] = hand.source, 0
                count += 1
        return count

    cdef bint is_dealt(self) noexcept nogil:
        return self.exclusive or self.hands[0].deck != NULL or self.hands[1].deck != NULL

    cdef bint reserves(self, Py_ssize_t slot) noexcept nogil:
        cdef Py_ssize_t h
        for h in range(HANDS):
            if self.hands[h].deck and _fills(self.hands + h, self.slot + slot):
                return True
        return False

    cdef void close(self, int32_t row) noexcept nogil:
        cdef Py_ssize_t h, arm
        cdef int32_t *rows
        for h in range(HANDS):
            rows = self.hands[h].rows
            for arm in range(self.hands[h].count if self.hands[h].deck else 0):
                rows[arm] |= -<int32_t>(rows[arm] == row)

    cdef Py_ssize_t draw(self, Py_ssize_t slot, const float *scores, Rules rules, uint64_t *state,
                         float *propensity) noexcept nogil:
        """The place of the arm that takes a slot, or -1 if none may."""
        cdef int32_t costs[ARMS]
        cdef int16_t fits[ARMS]
        cdef int16_t entrants[ARMS]
        cdef Py_ssize_t h, arm, i, count, wins = 0
        cdef Hand *hand
        for h in range(HANDS):
            hand, count = self.hands + h, 0
            if not hand.deck or not _fills(hand, self.slot + slot):
                continue
            if not hand.weighed:
                self._weigh(hand, scores + hand.first)
            rules.costs(costs, hand.first, hand.count)
            for arm in range(hand.count):
                fits[arm] = -<int16_t>(hand.rows[arm] >= 0 and costs[arm] <= SEARCH_COST)
                entrants[count] = arm
                count -= fits[arm]
            if not count:
                continue
            if hand.source != DIFFERENT:
                count = ROUNDS
                _play(hand, fits, entrants)
            arm = entrants[<Py_ssize_t>(uniform(state) * count)]
            for i in range(count):
                wins += entrants[i] == arm
            propensity[0] = <float>wins / count
            return hand.first + arm
        return -1

    cdef void _weigh(self, Hand *hand, const float *scores) noexcept nogil:
        """An arm's score so far is what boosts and dislikes have made of it."""
        cdef float affinities[ARMS]
        cdef uint64_t keys[ARMS]
        cdef Py_ssize_t arm, count = hand.count
        cdef float middle, lean, mean = 0, squares = 0
        hand.weighed = True
        if hand.source == BANDIT:
            fill(affinities, count, 0)
        else:
            self._affinities(hand, affinities)
        for arm in range(count):
            mean += affinities[arm] / count
        for arm in range(count):
            squares += (affinities[arm] - mean) * (affinities[arm] - mean)
        lean = TASTE_WEIGHT / sqrtf(squares / count + <float>1e-4)
        for arm in range(count):
            # No lean against, or an item unlike all others would never get its first audience.
            hand.leans[arm] = logit_code(scores[arm] + lean * max(affinities[arm] - mean, 0))
        if hand.source == DIFFERENT and hand.count:
            for arm in range(hand.count):
                keys[arm] = ranked(affinities[arm], arm)
            middle = score_of(keys[sort_best(keys, count, count // 2 + 1) - 1])
            for arm in range(hand.count):
                if affinities[arm] > middle or scores[arm] < UNWANTED:
                    hand.rows[arm] = -1

    cdef void _affinities(self, const Hand *hand, float *out) noexcept nogil:
        """The cosine with the nearest taste; with no vectors, the share of familiar categories."""
        cdef const Item *items = self.viewer.tables.items
        cdef const int32_t *rows = &self.rows[hand.first]
        cdef const Item *item
        cdef float products[ARMS]
        cdef uint64_t familiar = 0
        cdef Py_ssize_t i, arm, count = hand.count
        cdef float scale
        fill(out, count, -INFINITY)
        for i in range(ANCHORS):
            if self.viewer.anchors[i] >= 0:
                item = items + self.viewer.anchors[i]
                dots(items.content, sizeof(Item), rows, count, item.content, products)
                scale = item.content_scale
                for arm in range(count):
                    out[arm] = max(out[arm], products[arm] * scale)
        for i in range(min(self.viewer.liked_count, RECENT)):
            familiar |= items[self.viewer.liked[i]].categories
        for arm in range(count):
            item = items + rows[arm]
            if self.viewer.anchor_count and item.content_scale:
                out[arm] *= item.content_scale
            else:
                out[arm] = <float>0.7 * bit_count(item.categories & familiar) / max(
                    bit_count(item.categories), 1)


cdef inline bint _fills(const Hand *hand, Py_ssize_t slot) noexcept nogil:
    return hand.every > 0 and slot >= hand.after and (slot - hand.after) % hand.every == 0


cdef void _find(Tables tables, Hand *hand, const void *marks) noexcept nogil:
    cdef Py_ssize_t arm
    cdef int32_t row
    for arm in range(hand.count):
        prefetch(tables.slots + (hand.deck.keys[arm] & tables.slot_mask))
    for arm in range(hand.count):
        hand.rows[arm] = row_of(tables.slots, tables.slot_mask, hand.deck.keys[arm])
        row = hand.found[arm] = max(hand.rows[arm], 0)
        prefetch(<const int16_t *>marks + row)
        prefetch(tables.until + row)
        prefetch(tables.items[row].content)
        prefetch(&tables.items[row].content_scale)
        prefetch(&tables.items[row].author)


cdef wide_void _play(const Hand *hand, const int16_t *fits, int16_t *winners) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(ROUNDS):
        winners[i] = _winner(hand.deck.rounds[i], hand.leans, fits, hand.count)


cdef inline int16_t _winner(const int16_t *draws, const int16_t *leans, const int16_t *fits,
                            Py_ssize_t count) noexcept nogil:
    # Two passes with no branch, which the compiler turns into vector instructions.
    cdef int16_t totals[ARMS]
    cdef int16_t arm, best = 0, winner = 0
    for arm in range(<int16_t>count):
        totals[arm] = (draws[arm] + leans[arm]) & fits[arm]
        best = max(best, totals[arm])
    for arm in range(<int16_t>count):
        winner = max(winner, <int16_t>(arm & -<int16_t>(totals[arm] == best) & fits[arm]))
    return winner
