"""A T5 in two halves, such that an item's drafts share one reading of it, in torch and in ONNX."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from palate.errors import InputError
from palate.records import Floats
from palate.training.encoders.sources import settings_in
from palate.training.loop import device_of, in_bfloat16
from palate.training.teasers.decoding import (
    BLANK,
    END,
    MOST_WRITTEN,
    NEVER,
    START,
    Batch,
    Step,
    Tokens,
)
from palate.training.tracing import traced

READING = ("keys", "values", "padding", "embeddings", "head")
_GIST_HEIGHT = 2 / 3  # of the encoder's layers; the last ones say less about clicks


def _heads(states: Tensor, attention: Any) -> Tensor:
    """[..., length, width] to [..., heads, length, width of a head]."""
    shape = *states.shape[:-1], attention.n_heads, attention.key_value_proj_dim
    return states.reshape(shape).transpose(-2, -3)


def _attended(attention: Any, states: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    scores = _heads(attention.q(states), attention) @ keys.transpose(-1, -2) + bias
    return attention.o((scores.softmax(-1) @ values).transpose(-2, -3).flatten(-2))


def _padding(tokens: Tensor) -> Tensor:
    return (tokens == START)[:, None, None] * NEVER


def _mean(states: Tensor, tokens: Tensor) -> Tensor:
    """Of unit vectors, since a few tokens' states are far longer than the rest."""
    counted = (tokens != START)[..., None].float()
    return (torch.nn.functional.normalize(states.float(), dim=-1) * counted).sum(1) / counted.sum(1)


class Reader(torch.nn.Module):
    def __init__(self, t5: Any) -> None:
        super().__init__()
        self.encoder, self.embedding, self.head = t5.encoder, t5.shared, t5.lm_head
        crossings = (block.layer[1].EncDecAttention for block in t5.decoder.block)
        self.crossings: Any = torch.nn.ModuleList(crossings)
        scaled = getattr(t5.config, "scale_decoder_outputs", t5.config.tie_word_embeddings)
        self.scale = t5.config.d_model**-0.5 if scaled else 1.0
        self.gist_depth = round(_GIST_HEIGHT * len(t5.encoder.block))

    def forward(self, tokens: Tensor, vocabulary: Tensor) -> tuple[Tensor, ...]:
        """The gists, and what READING names."""
        lower = self._states(self.embedding(tokens), tokens, slice(self.gist_depth))
        states = self.encoder.final_layer_norm(
            self._states(lower, tokens, slice(self.gist_depth, None))
        )
        return (
            _mean(lower, tokens),
            torch.stack([_heads(each.k(states), each) for each in self.crossings]),
            torch.stack([_heads(each.v(states), each) for each in self.crossings]),
            _padding(tokens),
            self.embedding(vocabulary),
            self.head.weight[vocabulary].T * self.scale,
        )

    def gists(self, tokens: Tensor) -> Tensor:
        return _mean(self._states(self.embedding(tokens), tokens, slice(self.gist_depth)), tokens)

    def _states(self, states: Tensor, tokens: Tensor, depths: slice) -> Tensor:
        length, first = tokens.shape[1], self.encoder.block[0].layer[0].SelfAttention
        bias = first.compute_bias(length, length) + _padding(tokens)
        for block in self.encoder.block[depths]:
            own, normed = block.layer[0].SelfAttention, block.layer[0].layer_norm(states)
            keys, values = _heads(own.k(normed), own), _heads(own.v(normed), own)
            states = block.layer[1](states + _attended(own, normed, keys, values, bias))
        return states


class Continuer(torch.nn.Module):
    def __init__(self, t5: Any) -> None:
        super().__init__()
        self.blocks, self.norm = t5.decoder.block, t5.decoder.final_layer_norm
        self.dropout = t5.decoder.dropout

    def forward(self, places: Tensor, *given: Tensor) -> tuple[Tensor, ...]:
        """From [items, drafts, n], a reading and any earlier state, to logits and the new state."""
        (keys, values, padding, embeddings, head), past = given[:5], given[5:]
        done = past[0].shape[3] if past else 0
        end, first = done + places.shape[2], self.blocks[0].layer[0].SelfAttention
        future = torch.full((MOST_WRITTEN,) * 2, NEVER, device=places.device).triu(1)
        bias = (first.compute_bias(MOST_WRITTEN, MOST_WRITTEN)[0] + future)[:, done:end, :end]
        states, state = embeddings[places], []
        for depth, block in enumerate(self.blocks):
            own, normed = block.layer[0].SelfAttention, block.layer[0].layer_norm(states)
            seen = [_heads(own.k(normed), own), _heads(own.v(normed), own)]
            if past:
                seen = [torch.cat([past[2 * depth + n], new], 3) for n, new in enumerate(seen)]
            state += seen
            states = states + self.dropout(_attended(own, normed, seen[0], seen[1], bias))
            crossing, normed = block.layer[1].EncDecAttention, block.layer[1].layer_norm(states)
            read = _attended(crossing, normed.flatten(1, 2), keys[depth], values[depth], padding)
            states = block.layer[2](states + self.dropout(read.reshape_as(states)))
        return self.norm(states) @ head, *state


class Network(torch.nn.Module):
    """Only the decoder learns, which halves the cost of a step."""

    def __init__(self, folder: Path) -> None:
        from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, logging

        super().__init__()
        config = settings_in(folder / "config.json")
        if not isinstance(config, dict) or config.get("model_type") not in ("t5", "mt5"):
            raise InputError(f"{folder} is not a T5 model; use one such as google-t5/t5-small")
        logging.disable_progress_bar()
        try:
            t5 = AutoModelForSeq2SeqLM.from_pretrained(
                folder, dtype=torch.float32, trust_remote_code=False
            )
            tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        except Exception as error:  # transformers lets every library's errors through
            raise InputError(f"cannot load the model in {folder}: {error}") from error
        marks = tokenizer.pad_token_id, tokenizer.eos_token_id, tokenizer.unk_token_id
        if marks != (START, END, BLANK) or len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
            raise InputError(f"{folder} has no T5 tokenizer; save it beside the model")
        self.tokenizer = tokenizer.backend_tokenizer
        self.reader, self.continuer = Reader(t5), Continuer(t5)
        self.requires_grad_(False).continuer.requires_grad_(True)
        self.eval()

    def train(self, mode: bool = True) -> "Network":
        self.training = mode
        self.continuer.train(mode)
        self.reader.eval()
        return self

    def placed(self, values: Any) -> Tensor:
        return torch.as_tensor(values, device=device_of(self))

    def read(self, batch: Batch) -> tuple[Tensor, ...]:
        return self.reader(self.placed(batch.tokens), self.placed(batch.vocabulary))[1:]

    def gists(self, tokens: Tokens) -> Floats:
        with in_bfloat16(self):
            return self.reader.gists(self.placed(tokens)).cpu().numpy()

    def logits(self, batch: Batch, reading: tuple[Tensor, ...], drafts: Tokens) -> Tensor:
        """For each token of each draft, given those before it."""
        before = torch.nn.functional.pad(self.placed(drafts[..., :-1]), (1, 0), value=START)
        return self.continuer(before, *reading)[0] + self.placed(batch.barred)[:, None, None]

    def stepper(self, batch: Batch, reading: tuple[Tensor, ...]) -> Step:
        state: list[Tensor] = []

        @torch.no_grad()
        def step(places: Tokens) -> Any:
            logits, *state[:] = self.continuer(self.placed(places), *reading, *state)
            return logits.float().cpu().numpy() + batch.barred[:, None, None]

        return step

    def exported(self) -> tuple[bytes, bytes]:
        """The reader and the continuer."""
        source = {"tokens": torch.ones(2, 7, dtype=torch.long), "vocabulary": torch.arange(3)}
        places = torch.ones(2, 4, 1, dtype=torch.long)
        with torch.no_grad():
            reading = self.reader(*source.values())[1:]
            state = self.continuer(places, *reading)[1:]
        past = {f"past{place}": each for place, each in enumerate(state)}
        axes = {
            "tokens": {0: "items", 1: "read"},
            "vocabulary": {0: "vocabulary"},
            "gists": {0: "items"},
            "places": {0: "items", 1: "drafts"},
            "keys": {1: "items", 3: "read"},
            "values": {1: "items", 3: "read"},
            "padding": {0: "items", 3: "read"},
            "embeddings": {0: "vocabulary"},
            "head": {1: "vocabulary"},
        } | {name: {0: "items", 1: "drafts", 3: "written"} for name in past}
        given = {"places": places} | dict(zip(READING, reading, strict=True)) | past
        outputs = ["logits", *(f"next_{name}" for name in past)]
        return (
            traced(self.reader, source, ["gists", *READING], axes),
            traced(self.continuer, given, outputs, axes),
        )
