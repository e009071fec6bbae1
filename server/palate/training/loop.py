"""The one training loop of every torch model: seeds, progress, early stopping, and a GPU if any."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from time import monotonic
from typing import NamedTuple

import torch
from torch.optim.adamw import adamw

from palate.progress import progress_bar

_ANNEALED_SHARE = 0.7
_STEADY_SHARE = 0.55  # of the time, at most


class Schedule(NamedTuple):
    steps: int
    check_every: int
    rate: float
    patience: int = 3  # checks in a row that may gain less than `least_gain`
    least_gain: float = 0.003
    decay: float = 0.0
    warm_up: int = 0
    seconds: float = inf
    anneal: bool = False  # the rate falls to 0 as the steps or the seconds run out
    clip: float = inf  # the gradient's greatest norm


class Fitted(NamedTuple):
    first_loss: float
    loss: float
    steps: int  # behind the weights that were kept; 0 if training never helped


class _AdamW:
    """torch's own class imports its compiler, which takes longer than a small model trains."""

    def __init__(self, trained: list[torch.nn.Parameter], decay: float) -> None:
        self._decay = decay
        self._states = [
            (own, torch.zeros_like(own), torch.zeros_like(own), torch.zeros((), device=own.device))
            for own in trained
        ]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        used = [(own.grad, own, *rest) for own, *rest in self._states if own.grad is not None]
        gradients, weights, means, squares, steps = ([row[n] for row in used] for n in range(5))
        adamw(
            *(weights, gradients, means, squares, [], steps),
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            weight_decay=self._decay,
            eps=1e-8,
            maximize=False,
        )


@contextmanager
def seeded(seed: int = 0) -> Iterator[None]:
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def device_of(model: torch.nn.Module) -> torch.device:
    return next(model.parameters()).device


def fit(
    label: str,
    model: torch.nn.Module,
    batch_loss: Callable[[], torch.Tensor],
    checked_loss: Callable[[], float],
    schedule: Schedule,
) -> Fitted:
    """Leaves the model on the CPU, in eval mode, with the weights of its best check.

    The weights that it came with are checked too. Both losses put their inputs on `device_of`.
    """
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    trained = [weights for weights in model.parameters() if weights.requires_grad]
    optimiser = _AdamW(trained, schedule.decay)
    started = monotonic()

    def check() -> float:
        model.eval()
        with torch.no_grad():
            return checked_loss()

    with seeded(), progress_bar(label, schedule.steps, " steps") as bar:
        loss, waited = check(), 0
        best, kept = Fitted(loss, loss, 0), _copied(model)
        for step in range(1, schedule.steps + 1):
            spent = max((step - 1) / schedule.steps, (monotonic() - started) / schedule.seconds)
            left = min(max(1 - spent, 0) / _ANNEALED_SHARE, 1) if schedule.anneal else 1
            rate = schedule.rate * min(step / (schedule.warm_up + 1), 1) * left
            model.train()
            model.zero_grad()
            batch_loss().backward()
            if schedule.clip < inf:
                torch.nn.utils.clip_grad_norm_(trained, schedule.clip)
            optimiser.step(rate)
            bar.update()
            if step % schedule.check_every and step < schedule.steps and spent < 1:
                continue
            loss = check()
            waited = 0 if loss < best.loss - schedule.least_gain else waited + 1
            if loss < best.loss:
                best, kept = best._replace(loss=loss, steps=step), _copied(model)
            if waited == schedule.patience or spent >= 1:
                break
    model.load_state_dict(kept)
    model.cpu().eval()
    return best


def fit_and_anneal(
    label: str,
    model: torch.nn.Module,
    batch_loss: Callable[[], torch.Tensor],
    checked_loss: Callable[[], float],
    schedule: Schedule,
) -> Fitted:
    """At a steady rate while that helps, and then as long again at a falling one."""
    deadline, first = monotonic() + schedule.seconds, _STEADY_SHARE * schedule.seconds
    steady = fit(label, model, batch_loss, checked_loss, schedule._replace(seconds=first))
    steps, seconds = max(steady.steps, 2 * schedule.check_every), max(deadline - monotonic(), 0.01)
    schedule = schedule._replace(steps=steps, check_every=steps, seconds=seconds, anneal=True)
    last = fit(label, model, batch_loss, checked_loss, schedule._replace(rate=0.75 * schedule.rate))
    return Fitted(steady.first_loss, last.loss, steady.steps + last.steps)


def in_bfloat16(model: torch.nn.Module) -> torch.autocast:
    """Where the processor has it. Emulated, it is far slower than float32."""
    if (device := device_of(model).type) == "cuda":
        has_it = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        capabilities: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
        has_it = capabilities.get("avx512_bf16", False)
    return torch.autocast(device, torch.bfloat16, enabled=has_it)


def contrastive_loss(
    left: torch.Tensor, right: torch.Tensor, temperature: float, alike: torch.Tensor | None = None
) -> torch.Tensor:
    """Each unit vector picks its partner out of the other side, less those marked `alike`."""
    logits = left / temperature @ right.T
    if alike is not None:
        logits = logits.masked_fill(alike.to(logits.device).clone().fill_diagonal_(False), -50)
    return -(logits.log_softmax(0).diagonal() + logits.log_softmax(1).diagonal()).mean() / 2


def _copied(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {name: values.clone() for name, values in model.state_dict().items()}
