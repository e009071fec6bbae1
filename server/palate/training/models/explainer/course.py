"""How the explainer's agents learn: first apart, and then together by policy gradient."""

from copy import deepcopy
from functools import partial

import numpy as np
import torch
from torch import Tensor

from palate._ext.tables import DIMENSIONS
from palate.records import Mask
from palate.training.loop import Schedule, device_of, fit
from palate.training.models.explainer.agents import Agents, Predictor, present, presentation
from palate.training.models.explainer.lessons import Batch, Lessons
from palate.training.validation import Score

_CHECKED_CASES = 4096
_DRAWS = 8
_ENTROPY = 0.002
_BLUR = 0.05


class Course:
    def __init__(self, lessons: Lessons, held_out: Mask) -> None:
        self._lessons, self.agents = lessons, Agents()
        self._taught, checked = (torch.tensor(np.flatnonzero(m)) for m in (~held_out, held_out))
        self._checked = checked[torch.randperm(len(checked))[:_CHECKED_CASES]]
        self._random = lessons.random_batch(self._checked, torch.device("cpu"))

    def warm_up(self, seconds: float) -> None:
        """Agent 2 learns from random selections, and agent 1 to estimate the score."""

        def loss(batch: Batch) -> Tensor:
            estimates = self.agents.picker.estimate(batch.user, batch.item)[:, 0]
            errors = _errors(self.agents.predictor, batch)
            return errors.mean() + (estimates - batch.scores).square().mean()

        def checked_loss() -> float:
            return float(loss(self._random.to(device_of(self.agents))))

        schedule = self._schedule(256, 4, 2000, 4e-3, seconds)
        fit(
            "reading scores",
            self.agents,
            lambda: loss(self._at_random(256)),
            checked_loss,
            schedule,
        )

    @torch.no_grad()
    def gain_from_components(self) -> Score:
        """In agent 2's squared error, over being shown another item's components."""
        own = self._random
        others = own._replace(components=own.components.roll(1, 0))
        errors = partial(_errors, self.agents.predictor)
        return Score.of((errors(others) - errors(own)).double().numpy())

    def couple(self, seconds: float) -> tuple[float, float]:
        """Returns the shares of variance that random selections and the policy's account for."""
        # A private code between the agents gains nothing from agent 2 as it was before they met.
        agents, judge = self.agents, deepcopy(self.agents.predictor)

        def loss() -> Tensor:
            batch = self._lessons.batch(self._drawn(64), device_of(agents))
            read = agents.predictor.read(batch.user, batch.components)
            picks, log_chances = agents.select(*batch[:3], read, _DRAWS)
            errors = (agents.predictor(read, picks.sum(2)) - batch.scores[:, None]).square()
            rewards = presentation(*batch[1:], picks.sum(2)) - errors.detach()
            rewards = rewards - _ENTROPY * log_chances.detach()
            # The baseline is the case's own mean, which takes out what no selection can explain.
            reinforce = -((rewards - rewards.mean(1, keepdim=True)) * log_chances).mean()
            # Random selections keep agent 2 reading components for what they say.
            honest = _errors(agents.predictor, self._at_random(256)).mean()
            return reinforce + 0.1 * errors.mean() + honest

        def judged() -> tuple[Tensor, Tensor]:
            batch = self._lessons.batch(self._checked, device := device_of(agents))
            picked, read = agents(*batch[:3]).sum(1, keepdim=True), judge.to(device).read
            predicted = judge(read(batch.user, batch.components), picked)[:, 0]
            looks = presentation(*batch[1:], picked)
            return (predicted - batch.scores).square().mean(), looks.mean()

        schedule = self._schedule(64, 0.5, 900, 3e-3, seconds)
        fit("picking evidence", agents, loss, lambda: float(torch.sub(*judged())), schedule)
        with torch.no_grad():
            picked, chance = judged()[0], _errors(judge, self._random).mean()
        variance = self._random.scores.var()
        return float(1 - chance / variance), float(1 - picked / variance)

    def _schedule(
        self, size: int, passes: float, most: int, rate: float, seconds: float
    ) -> Schedule:
        steps = int(np.clip(passes * len(self._taught) / size, most / 6, most))
        return Schedule(steps, steps // 5, rate, 5, decay=0.05, seconds=seconds, anneal=True)

    def _drawn(self, count: int) -> Tensor:
        return self._taught[torch.randint(len(self._taught), (count,))]

    def _at_random(self, count: int) -> Batch:
        """With blurred vectors, or agent 2 would learn each sentence's item by heart."""
        batch = self._lessons.random_batch(self._drawn(count), device_of(self.agents))
        vectors = batch.components[..., :DIMENSIONS]
        vectors += _BLUR * torch.randn_like(vectors)
        return batch


def _errors(predictor: Predictor, batch: Batch) -> Tensor:
    """Squared, when it is shown all the components of the batch."""
    read = predictor.read(batch.user, batch.components)
    return (predictor(read, present(batch.components)[:, None])[:, 0] - batch.scores).square()
