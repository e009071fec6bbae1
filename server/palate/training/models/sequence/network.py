"""The user model: a causal transformer over a user's events and searches."""

import torch
from torch import nn
from torch.nn import functional

WIDTH = 64
_LAYERS = 2
_HEADS = 2
_INPUT_GAIN = 4


class _Block(nn.Module):
    """Gated attention, whose inputs mix in the step before, and then a dense layer."""

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.previous = nn.LayerNorm(WIDTH), nn.Parameter(torch.zeros(WIDTH))
        self.heed, self.heeded = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.dense = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.SiLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, states: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        normed = self.norm(states)
        normed = normed + self.previous * functional.pad(normed, (0, 0, 1, 0))[:, :-1]
        *parts, gate = self.heed(normed).split(WIDTH, -1)
        query, key, value = (
            part.reshape(len(part), -1, _HEADS, WIDTH // _HEADS).transpose(1, 2) for part in parts
        )
        heeded = functional.scaled_dot_product_attention(query, key, value, bias)
        states = states + self.heeded(heeded.transpose(1, 2).flatten(2) * gate.sigmoid())
        return states + self.dense(states)


class SequenceNet(nn.Module):
    """An item's vector is its own plus a map of its content, which carries the rarely liked."""

    def __init__(self, content: torch.Tensor, tokens: int, actions: int, gaps: int) -> None:
        super().__init__()
        self.item_count, self.dropout = len(content), nn.Dropout(0)
        self.content = nn.Buffer(functional.pad(content, (0, 0, 0, tokens - len(content))))
        tables = [nn.Embedding(count, WIDTH) for count in (tokens, actions, gaps)]
        for table in tables:
            nn.init.normal_(table.weight, std=0.02)
        self.ids, self.actions, self.gaps = tables
        self.read = nn.Linear(content.shape[1], WIDTH, bias=False)
        self.blocks = nn.ModuleList(_Block() for _ in range(_LAYERS))
        self.norm = nn.LayerNorm(WIDTH)
        # Attention fades with distance, so a window may start anywhere in a history.
        self.slopes = nn.Buffer(torch.logspace(-0.5, -2, _HEADS)[None, :, None, None])

    def vectors(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.ids(tokens) + self.read(self.content[tokens])

    def forward(self, steps: torch.Tensor, vectors: torch.Tensor | None = None) -> torch.Tensor:
        """A state for each step. `vectors` are those of the steps' tokens, if they are at hand."""
        vectors = self.vectors(steps[..., 0]) if vectors is None else vectors
        states = vectors + self.actions(steps[..., 1]) + self.gaps(steps[..., 2])
        states = self.dropout(_INPUT_GAIN * states)
        places = torch.arange(steps.shape[1], device=steps.device)
        back = places[:, None] - places
        bias = (-self.slopes * back).masked_fill(back < 0, -1e4)
        for block in self.blocks:
            states = block(states, bias)
        return self.norm(states)


class Served(nn.Module):
    """One user's last state and mean state, with every token's vector worked out ahead."""

    def __init__(self, net: SequenceNet) -> None:
        super().__init__()
        self.net = net
        self.table = nn.Buffer(net.vectors(torch.arange(len(net.content))).detach())
        self.eval()

    def forward(self, steps: torch.Tensor) -> torch.Tensor:
        states = self.net(steps, functional.embedding(steps[..., 0], self.table))[0]
        return torch.stack([states[-1], states.mean(0)])
