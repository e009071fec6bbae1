"""A predictor of scores from sentences, which never meets the explainer or any other chooser."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from palate.bundle.explainer.reader import LENGTH, MOST_PICKS
from palate.records import Floats
from palate.training.loop import Schedule, device_of, fit, seeded
from palate.training.models.explainer.lessons import Lessons

WIDTH = 96


class Judge(nn.Module):
    """It learns from random selections of no to three sentences, in vectors of its own."""

    def __init__(self, lessons: Lessons, sentences: Floats, tastes: Floats) -> None:
        """`sentences` is shaped like the lessons' components. Each request has some `tastes`."""
        super().__init__()
        self._lessons = lessons
        self._sentences, self._tastes = torch.tensor(sentences), torch.tensor(tastes)
        length, views = sentences.shape[-1], tastes.shape[1]
        self.said = nn.Linear(length, WIDTH)
        self.user = nn.Sequential(nn.Dropout(0.2), nn.Linear(lessons.users.shape[1], WIDTH))
        self.each = nn.Sequential(nn.Linear(2 * WIDTH + views, WIDTH), nn.GELU())
        self.head = nn.Sequential(nn.Linear(2 * WIDTH + 1, WIDTH), nn.GELU(), nn.Linear(WIDTH, 1))

    def errors(self, cases: Tensor, places: Tensor, counted: Tensor) -> Tensor:
        """Squared, when shown those of the components at `places` that are `counted`."""
        lessons, device = self._lessons, device_of(self)
        said = self._sentences[lessons.places[cases, None], places].to(device)
        tastes = self._tastes[lessons.requests[cases]].to(device)
        user = self.user(lessons.users[lessons.requests[cases]].to(device))
        own, counted = self.said(4 * said), counted.to(device)
        cosines = normalize(said, dim=-1) @ tastes.transpose(1, 2)
        each = self.each(torch.cat([own, own * user[:, None], 4 * cosines], -1))
        count = counted.sum(1, keepdim=True)
        mean = (each * counted[..., None]).sum(1) / count.clamp(1)
        predicted = self.head(torch.cat([mean, user, count - 2], -1))[:, 0]
        return (predicted - lessons.scores[cases].to(device)).square()

    def learn(self, cases: Tensor, checked: Tensor) -> None:
        def at_random(some: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            there = (self._lessons.components[self._lessons.places[some], :, LENGTH] > 0).float()
            places = (torch.rand_like(there) + there).topk(MOST_PICKS).indices
            counts = torch.multinomial(torch.tensor([1.0, 3, 3, 3]), len(some), True)[:, None]
            return some, places, there.gather(1, places) * (torch.arange(MOST_PICKS) < counts)

        def loss() -> Tensor:
            return self.errors(*at_random(cases[torch.randint(len(cases), (256,))])).mean()

        with seeded(1):
            fixed = at_random(checked[torch.randperm(len(checked))[:4096]])
        schedule = Schedule(2000, 100, 3e-3, 20, decay=0.05, anneal=True)
        fit("judge", self, loss, lambda: float(self.errors(*fixed).mean()), schedule)

    @torch.no_grad()
    def judge(self, cases: Tensor, selections: list[list[int]]) -> Floats:
        places = torch.tensor([(own + [-1] * MOST_PICKS)[:MOST_PICKS] for own in selections])
        return np.asarray(self.errors(cases, places.clamp(0), (places >= 0).float()))
