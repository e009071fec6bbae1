"""Teaches the writer: by the likelihood of real titles, then by self-critical policy gradient."""

from collections.abc import Callable, Iterator, Sequence
from math import inf
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from palate.records import Floats, Item, Mask
from palate.training.loop import Fitted, Schedule, fit, in_bfloat16
from palate.training.teasers import decoding, reward
from palate.training.teasers.decoding import BLANK, START, TEMPERATURE, Batch, Tokens
from palate.training.teasers.guard import Guard
from palate.training.teasers.lessons import Lesson, lessons_from
from palate.training.teasers.network import Network
from palate.training.teasers.writer import Knowledge, fault_of

POLICY_RATE = 3e-4
_MOST_CHECKED = 96
_TITLES_A_STEP, _ITEMS_A_STEP, _SAMPLES = 16, 8, 5
_EPOCHS = 2.5
_ROUND = 30  # steps; even the smallest catalogue gets one round
_POLICY_SHARE = 0.7
# In standard deviations of the first model's drafts. The cap limits what gaming the model earns.
_REFUSAL_COST, _MOST_REWARD = 4.0, 3.0
_LEAST_SPREAD = 0.001  # of log CTR; below that, drafts differ by rounding alone


class _Verdicts(NamedTuple):
    """Both are [items, drafts]."""

    scores: Floats  # the reward model's; -inf for a draft that never ended
    refused: Mask


def policy_loss(logits: Tensor, drafts: Tensor, rewards: Tensor) -> Tensor:
    """For each item, summed over tokens. `rewards` has the greedy draft's first, then `drafts`'.

    A sample is measured against the greedy draft and the other samples, so that no critic is
    learned and the estimate stays unbiased.
    """
    others = (rewards.sum(1, keepdim=True) - rewards) / (rewards.shape[1] - 1)
    advantages = (rewards - others)[:, 1:].detach()
    return -(advantages * _log_likelihoods(logits / TEMPERATURE, drafts)).mean()


def _log_likelihoods(logits: Tensor, drafts: Tensor) -> Tensor:
    chosen = logits.float().log_softmax(-1).gather(-1, drafts[..., None])[..., 0]
    return chosen.masked_fill((drafts == START) | (drafts == BLANK), 0).sum(-1)


class Teacher:
    def __init__(self, network: Network, items: Sequence[Item]) -> None:
        self.network = network
        self.lexicon, self._speller, lessons = lessons_from(items, network.tokenizer)
        checked = min(len(lessons) // 10, 3 * _MOST_CHECKED)
        self._checked = lessons[: checked : checked // _MOST_CHECKED or 1]
        self.lessons = lessons[checked:]
        rounds = max(int(_EPOCHS * len(self.lessons) / _TITLES_A_STEP / _ROUND), 1)
        self.imitation_steps = _ROUND * rounds
        self.policy_steps = _ROUND * max(rounds // 5, 1)

    def knowledge(self, weights: Floats) -> Knowledge:
        return Knowledge(self.lexicon, self._speller.stock, weights.tobytes())

    def gists(self, texts: Sequence[str]) -> Floats:
        return reward.gists(self.network.gists, self._speller, texts)

    def imitate(self, steps: int, seconds: float = inf, rate: float = 1e-3) -> Fitted:
        """By likelihood alone."""

        def loss(lessons: Sequence[Lesson]) -> Tensor:
            batch = self._speller.batch([lesson.source for lesson in lessons])
            return self._cross_entropy(lessons, batch, self.network.read(batch))

        schedule = Schedule(steps, max(steps // 3, 1), rate, seconds=seconds)
        return self._fit("Likelihood", loss, loss, self._checked, _TITLES_A_STEP, schedule)

    def reinforce(
        self, weights: Floats, steps: int, seconds: float = inf, rate: float = POLICY_RATE
    ) -> Fitted:
        """By the reward and the guard. The cross-entropy term keeps the language in place."""
        network, scale, random = self.network, (0.0, 1.0), np.random.default_rng(1)

        def attempt(
            lessons: Sequence[Lesson], random: np.random.Generator
        ) -> tuple[Batch, tuple[Tensor, ...], Tokens, _Verdicts]:
            batch = self._speller.batch([lesson.source for lesson in lessons])
            reading = network.eval().read(batch)  # dropout would make it another policy
            step = network.stepper(batch, reading)
            drafts = decoding.draw(step, batch.once, len(lessons), _SAMPLES, random)
            texts = self._speller.texts(batch, drafts)
            return batch, reading, drafts, self._verdicts(weights, lessons, texts)

        def rewards(found: _Verdicts) -> Tensor:
            """Most early drafts are refused, so those too must show what is clicked."""
            standard = ((found.scores - scale[0]) / scale[1]).clip(-_MOST_REWARD, _MOST_REWARD)
            return network.placed(standard) - _REFUSAL_COST * network.placed(found.refused)

        def loss(lessons: Sequence[Lesson]) -> Tensor:
            batch, reading, drafts, found = attempt(lessons, random)
            torch.clear_autocast_cache()  # older torch keeps the draw's gradientless weights
            samples = drafts[:, 1:]
            repeats = network.placed(decoding.repeats(batch.once, samples))
            logits = network.logits(batch, reading, samples).masked_fill(repeats, decoding.NEVER)
            policy = policy_loss(logits, network.placed(samples), rewards(found))
            imitation = self._cross_entropy(lessons, batch, reading)
            length = (samples != START).sum(-1).mean()
            return (1 - _POLICY_SHARE) * imitation + _POLICY_SHARE * policy / length

        def checked_loss(lessons: Sequence[Lesson]) -> Tensor:
            return -rewards(attempt(lessons, np.random.default_rng(0))[3]).mean()

        with torch.no_grad(), in_bfloat16(network):
            first = attempt(self.lessons[:32], random)[3].scores
        if len(ended := first[np.isfinite(first)]):
            scale = float(ended.mean()), max(float(ended.std()), _LEAST_SPREAD)
        # A check has to sample, so there are few, on fewer items.
        schedule = Schedule(steps, min(steps, 5 * _ROUND), rate, seconds=seconds)
        checked = self._checked[::3]
        return self._fit("Policy gradient", loss, checked_loss, checked, _ITEMS_A_STEP, schedule)

    def _verdicts(
        self, weights: Floats, lessons: Sequence[Lesson], drafts: list[list[str]]
    ) -> _Verdicts:
        """The title is no evidence for the guard, as the writer never sees it."""
        refused = []
        for lesson, own in zip(lessons, drafts, strict=True):
            guard = Guard(self.lexicon, "", lesson.item.text)
            refused.append([bool(fault_of(draft, lesson.item, guard)) for draft in own])
        texts = [draft for own in drafts for draft in own]
        scores = np.where([bool(text) for text in texts], self.gists(texts) @ weights, -inf)
        return _Verdicts(scores.reshape(len(drafts), -1), np.array(refused))

    def _cross_entropy(
        self, lessons: Sequence[Lesson], batch: Batch, reading: tuple[Tensor, ...]
    ) -> Tensor:
        titles = decoding.padded([lesson.title for lesson in lessons])
        places = np.searchsorted(batch.vocabulary, titles)[:, None]
        logits = self.network.logits(batch, reading, places)
        counted = np.isin(places, (START, BLANK), invert=True).sum()
        return -_log_likelihoods(logits, self.network.placed(places)).sum() / counted

    def _batches(self, size: int, random: np.random.Generator) -> Iterator[list[Lesson]]:
        """Each of like lengths, so that little is padding."""
        while True:
            lengths = np.array([len(lesson.source) for lesson in self.lessons])
            order = np.argsort(lengths + 12 * random.random(len(lengths)))
            for first in random.permutation(range(0, len(order), size)):
                yield [self.lessons[place] for place in order[first : first + size]]

    def _fit(
        self,
        label: str,
        loss: Callable[[Sequence[Lesson]], Tensor],
        checked_loss: Callable[[Sequence[Lesson]], Tensor],
        checked: Sequence[Lesson],
        size: int,
        schedule: Schedule,
    ) -> Fitted:
        batches = self._batches(size, np.random.default_rng(schedule.steps))
        checked = sorted(checked, key=lambda lesson: len(lesson.source))
        parts = [checked[first : first + 32] for first in range(0, len(checked), 32)]

        def next_loss() -> Tensor:
            with in_bfloat16(self.network):
                return loss(next(batches))

        def check() -> float:
            with in_bfloat16(self.network):
                return sum(float(checked_loss(part)) * len(part) for part in parts) / len(checked)

        schedule = schedule._replace(warm_up=10, anneal=True, clip=1.0)
        return fit(label, self.network, next_loss, check, schedule)
