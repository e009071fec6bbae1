"""The two agents of Wang et al. (ICDM 2018): one picks components, and one reads a score off them.

Shapes: B cases, N components of an item, K selections for each case.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from palate._ext.tables import DIMENSIONS
from palate.bundle.explainer.reader import (
    COMPONENT_WIDTH,
    ITEM_WIDTH,
    LENGTH,
    MOST_PICKS,
    READABILITY,
    SENTIMENT,
    SPACES,
    USER_WIDTH,
    WINDOWS,
)

_WIDTH = 64
_STATE = 32
_VIEWS = len(WINDOWS)
_LOOKS = COMPONENT_WIDTH - DIMENSIONS
_NEVER = -1e4
# Beside a squared error in units of the scores' variance.
_READABLE, _TO_THE_POINT, _AGREEING, _PER_PICK, _PER_LENGTH = 0.25, 0.3, 0.1, 0.002, 0.004
_PLAIN = 0.8  # reading ease; rewarding more than this picks sentences that say nothing


def _layers(*widths: int) -> nn.Sequential:
    pairs = pairwise(widths)
    return nn.Sequential(*[part for pair in pairs for part in (nn.Linear(*pair), nn.ReLU())][:-1])


def _views(user: Tensor) -> Tensor:
    """The means of the liked items: (B, views, ITEM_WIDTH)."""
    return user[:, : _VIEWS * ITEM_WIDTH].reshape(-1, _VIEWS, ITEM_WIDTH)


def _user_words(user: Tensor) -> Tensor:
    """The user's vectors among words: what is said of their likes, and last what they wrote."""
    written = user[:, None, _VIEWS * ITEM_WIDTH : -1]
    return normalize(torch.cat([_views(user)[..., :DIMENSIONS], written], 1), dim=-1)


class Predictor(nn.Module):
    """Agent 2. It is given the user and the picked components, and nothing else of the item."""

    def __init__(self) -> None:
        super().__init__()
        self.user = nn.Sequential(nn.Dropout(0.2), nn.Linear(USER_WIDTH, _WIDTH))
        self.component = nn.Linear(COMPONENT_WIDTH, _WIDTH)
        self.pair = _layers(2 * _WIDTH + _VIEWS + 1, _WIDTH)
        self.head = _layers(_WIDTH + 1, _STATE, 1)

    def read(self, user: Tensor, components: Tensor) -> Tensor:
        """What each component means for this user: (B, N, width)."""
        likeness = components[..., :DIMENSIONS] @ _user_words(user).transpose(1, 2)
        own, taste = 4 * self.component(components), self.user(user)[:, None]
        return self.pair(torch.cat([own.relu() + taste, own * taste, 4 * likeness], -1)).relu()

    def forward(self, read: Tensor, picked: Tensor) -> Tensor:
        """`picked` is (B, K, N), of ones and zeros. Returns (B, K)."""
        count = picked.sum(-1, keepdim=True)
        return self.head(torch.cat([picked @ read / count.clamp(1), count - 2], -1))[..., 0]

    def alone(self, read: Tensor) -> Tensor:
        """From each component by itself: (B, N)."""
        return self.head(torch.cat([read, -torch.ones_like(read[..., :1])], -1))[..., 0]


class Picker(nn.Module):
    """Agent 1. It knows the item, and so can estimate the score that its picks must convey."""

    def __init__(self) -> None:
        super().__init__()
        self.estimator = _layers(_VIEWS * SPACES + (_VIEWS + 1) * 2 + 2, _WIDTH, _WIDTH, 1)
        self.key = _layers(_LOOKS + _VIEWS + 7, _STATE, _STATE)
        self.meaning = nn.Linear(_WIDTH, _STATE, bias=False)
        self.start = nn.Linear(1, _STATE)
        self.memory = nn.GRUCell(_STATE, _STATE)
        self.query = nn.Linear(_STATE, _STATE + 1)  # and the logit of stopping

    def estimate(self, user: Tensor, item: Tensor) -> Tensor:
        """(B, 1)"""
        views, end = _views(user), SPACES * DIMENSIONS
        liked = normalize(views[..., :end].reshape(-1, _VIEWS, SPACES, DIMENSIONS), dim=-1)
        cosines = (liked * item[:, :end].reshape(-1, 1, SPACES, DIMENSIONS)).sum(-1).flatten(1)
        written = (_user_words(user)[:, -1] * item[:, :DIMENSIONS]).sum(-1, keepdim=True)
        given = [4 * cosines, written, views[..., end:].flatten(1), item[:, end:], user[:, -1:]]
        return self.estimator(torch.cat(given, -1))

    def keys(
        self,
        user: Tensor,
        item: Tensor,
        components: Tensor,
        read: Tensor,
        gaps: Tensor,
        aim: Tensor,
    ) -> Tensor:
        among = torch.cat([_user_words(user), item[:, None, :DIMENSIONS]], 1)
        likeness = components[..., :DIMENSIONS] @ among.transpose(1, 2)
        aim = aim.expand_as(gaps)
        agreement = components[..., SENTIMENT] * aim.tanh()
        fit = torch.stack([gaps, gaps.abs(), gaps.square(), aim, agreement], -1)
        keys = self.key(torch.cat([components[..., DIMENSIONS:], 2 * likeness, fit], -1))
        return keys + 0.1 * self.meaning(read)

    def forward(
        self, keys: Tensor, aim: Tensor, there: Tensor, draws: int
    ) -> tuple[Tensor, Tensor]:
        """Selections (B, K, picks, N) and their log probabilities. No draws: the likeliest one."""
        count, size = max(draws, 1), keys.shape[1]
        state = self.start(aim).tanh()[:, None].expand(-1, count, -1)
        left = there[:, None].expand(-1, count, -1)
        picks, log_chance = [], torch.zeros_like(state[..., 0])
        for step in range(MOST_PICKS):
            query = self.query(state)
            logits = query[..., :-1] @ keys.transpose(1, 2) + _NEVER * (1 - left)
            # One stop stands against all the components together.
            stop = query[..., -1:] - 1 + (_NEVER if step == 0 else 0)
            going = logits.log_softmax(-1) + _NEVER * (1 - left)
            chances = torch.cat([going, stop], -1).log_softmax(-1)
            if draws:
                choice = (chances - torch.empty_like(chances).exponential_().log()).argmax(-1)
            else:
                stops = (stop[..., 0] > 0) | (left.sum(-1) == 0)
                choice = torch.where(stops, size, logits.argmax(-1))
            log_chance = log_chance + chances.gather(-1, choice[..., None])[..., 0]
            picks.append(pick := one_hot(choice, size + 1)[..., :-1].float())
            left = (left - pick) * pick.sum(-1, keepdim=True)
            if step + 1 < MOST_PICKS:
                state = self.memory((pick @ keys).flatten(0, 1), state.flatten(0, 1))
                state = state.reshape(-1, count, _STATE)
        return torch.stack(picks, 2), log_chance


class Agents(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.picker, self.predictor = Picker(), Predictor()

    def select(
        self, user: Tensor, item: Tensor, components: Tensor, read: Tensor, draws: int = 0
    ) -> tuple[Tensor, Tensor]:
        """Agent 1 attends to what agent 2 would make of each component."""
        with torch.no_grad():
            aim = self.picker.estimate(user, item)
            gaps = self.predictor.alone(read) - aim
        keys = self.picker.keys(user, item, components, read.detach(), gaps, aim)
        return self.picker(keys, aim, present(components), draws)

    def forward(self, user: Tensor, item: Tensor, components: Tensor) -> Tensor:
        """(B, picks, N). A pick that was not made is all zeros."""
        return self.select(user, item, components, self.predictor.read(user, components))[0][:, 0]


def present(components: Tensor) -> Tensor:
    return (components[..., LENGTH] > 0).float()


def random_places(there: Tensor) -> tuple[Tensor, Tensor]:
    """Places of components for each case, and ones for those of them that count: at least one."""
    places = (torch.rand_like(there) + there).topk(MOST_PICKS).indices
    counts = torch.randint_like(places[:, :1], MOST_PICKS)
    wanted = torch.arange(MOST_PICKS, device=there.device) <= counts
    return places, there.gather(1, places) * wanted


def presentation(item: Tensor, components: Tensor, scores: Tensor, picked: Tensor) -> Tensor:
    """The reward for being readable, about the item, in the score's mood, and brief: (B, K)."""
    merits = (
        _READABLE * components[..., READABILITY].clamp(max=_PLAIN)
        + _TO_THE_POINT * (components[..., :DIMENSIONS] * item[:, None, :DIMENSIONS]).sum(-1)
        + _AGREEING * components[..., SENTIMENT] * scores[:, None].tanh()
    )
    costs = _PER_PICK + _PER_LENGTH * components[..., LENGTH]
    merit, cost = (picked @ torch.stack([merits, costs], -1)).unbind(-1)
    return merit / picked.sum(-1).clamp(1) - cost
