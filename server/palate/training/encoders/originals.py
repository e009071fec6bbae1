"""Models as transformers and timm run them, wrapped to give unit vectors."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image, Resampling
from torch import Tensor
from torch.nn.functional import normalize

from palate.encoders.spec import Crop
from palate.errors import InputError, gist
from palate.training.encoders.sources import settings_in, what_it_reads

MAX_TOKENS = 128
_POOLINGS = {"mean": "mean", "mean_tokens": "mean", "cls": "cls", "cls_token": "cls"}
_RESAMPLINGS: dict[int, Any] = {Resampling.BILINEAR: "bilinear", Resampling.BICUBIC: "bicubic"}


class TextOriginal(torch.nn.Module):
    def __init__(self, folder: Path) -> None:
        from transformers import AutoModel, AutoTokenizer

        super().__init__()
        self.pooling = _pooling(folder)
        self.network = _pretrained(AutoModel, folder)
        self.tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
            raise InputError(f"{folder} has no tokenizer; save it beside the model")
        if settings_in(folder / "sentence_bert_config.json").get("do_lower_case"):
            _lower_case(self.tokenizer.backend_tokenizer)
        # RoBERTa's positions start at 2.
        positions = getattr(self.network.config, "max_position_embeddings", MAX_TOKENS + 2) - 2
        self.max_tokens = min(MAX_TOKENS, positions)
        sentence = settings_in(folder / "config_sentence_transformers.json")
        self.prefix: str = sentence.get("prompts", {}).get(sentence.get("default_prompt_name"), "")

    def forward(self, item: Tensor, mask: Tensor | None = None) -> Tensor:
        states = self.network(input_ids=item, attention_mask=mask).last_hidden_state
        if self.pooling == "cls":
            return normalize(states[:, 0])
        return normalize((states if mask is None else states * mask[..., None]).sum(1))

    def vectors(self, texts: Sequence[str]) -> Tensor:
        batch = self.tokenizer(
            [self.prefix + text for text in texts],
            padding=True,
            padding_side="right",
            truncation=True,
            max_length=self.max_tokens,
            return_tensors="pt",
        ).to(self.network.device)
        return self(batch["input_ids"], batch["attention_mask"])


class PictureOriginal(torch.nn.Module):
    network: Any
    crop: Crop
    mean: tuple[float, ...]
    std: tuple[float, ...]
    pooling: str
    prepared: Callable[[Image], Tensor]  # by the model's own processor

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.family = settings_in(folder / "config.json").get("model_type", "timm")
        if self.family.startswith("timm"):
            self._load_timm(folder)
        else:
            self._load_transformers(folder)

    def forward(self, item: Tensor) -> Tensor:
        return self.vectors(self.normalised(item))

    def normalised(self, pixels: Tensor) -> Tensor:
        """From bytes [n, size, size, 3] to what the model's processor would give."""
        mean, std = (torch.tensor(values)[:, None, None] * 255 for values in (self.mean, self.std))
        return (pixels.permute(0, 3, 1, 2).float() - mean) / std

    def vectors(self, prepared: Tensor) -> Tensor:
        output = self.network(prepared)
        if self.family == "dinov2":
            return normalize(output.pooler_output)
        return normalize(output.image_embeds if self.family.startswith("clip") else output)

    def _load_timm(self, folder: Path) -> None:
        import timm

        self.network = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0)
        config = timm.data.resolve_model_data_config(self.network)
        channels, size, width = config["input_size"]
        if (channels, width, config["crop_mode"]) != (3, size, "center"):
            raise InputError(f"{folder}: only square RGB crops from the centre are supported")
        resample = _resampling(Resampling[config["interpolation"].upper()])
        self.crop = Crop(int(size / config["crop_pct"]), size, resample)
        self.mean, self.std, self.pooling = tuple(config["mean"]), tuple(config["std"]), "head"
        self.prepared = timm.data.create_transform(**config)

    def _load_transformers(self, folder: Path) -> None:
        from transformers import AutoConfig, AutoImageProcessor, AutoModel

        if self.family == "dinov2":
            self.network = _pretrained(AutoModel, folder)
        else:
            from transformers import CLIPVisionModelWithProjection

            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            tower = getattr(config, "vision_config", config)
            # A whole CLIP records the projection's length only at the top.
            tower.projection_dim = config.projection_dim
            self.network = _pretrained(CLIPVisionModelWithProjection, folder, config=tower)
        processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        resize, cut = processor.size.get("shortest_edge"), processor.crop_size
        if not (resize and processor.do_center_crop and cut["height"] == cut["width"]):
            raise InputError(f"{folder}: only square crops from the centre are supported")
        self.crop = Crop(resize, cut["height"], _resampling(processor.resample))
        self.mean, self.std = tuple(processor.image_mean), tuple(processor.image_std)
        self.pooling = "cls"
        self.prepared = lambda picture: processor(picture, return_tensors="pt").pixel_values[0]


Original = TextOriginal | PictureOriginal


def load_original(folder: Path) -> Original:
    kind = TextOriginal if what_it_reads(folder) == "text" else PictureOriginal
    try:
        return kind(folder).eval()
    except (InputError, ModuleNotFoundError):
        raise
    except Exception as error:  # these libraries have no base class for their errors
        raise InputError(f"cannot load the model in {folder}: {gist(error)}") from error


def _pretrained(kind: Any, folder: Path, **options: Any) -> Any:
    from transformers import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    network, report = kind.from_pretrained(
        folder,
        dtype=torch.float32,
        trust_remote_code=False,
        weights_only=True,
        output_loading_info=True,
        **options,
    )
    # transformers fills missing weights with noise. Only BERT's pooler goes unused.
    if missing := sorted(name for name in report["missing_keys"] if "pooler" not in name):
        raise InputError(f"{folder} lacks {len(missing)} weights, such as {missing[0]}")
    return network


def _pooling(folder: Path) -> str:
    pooling = "mean"
    for module in settings_in(folder / "modules.json"):
        kind = module["type"].rpartition(".")[2]
        if kind not in ("Transformer", "Pooling", "Normalize"):
            raise InputError(f"{folder} has a {kind} module, which is not supported")
        if kind == "Pooling":
            config = settings_in(folder / module["path"] / "config.json")
            flags = [key for key, on in config.items() if key.startswith("pooling_mode_") and on]
            mode = config.get("pooling_mode") or "+".join(flags).replace("pooling_mode_", "")
            if str(mode) not in _POOLINGS:
                raise InputError(f"{folder} pools by {mode}; only mean and CLS are supported")
            pooling = _POOLINGS[mode]
    return pooling


def _lower_case(tokenizer: Any) -> None:
    from tokenizers import normalizers

    steps = [normalizers.Lowercase(), *filter(None, [tokenizer.normalizer])]
    tokenizer.normalizer = normalizers.Sequence(steps)


def _resampling(method: int) -> Any:
    if method not in _RESAMPLINGS:
        raise InputError("only bilinear and bicubic resizing are supported")
    return _RESAMPLINGS[method]
