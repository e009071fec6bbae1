"""Tiny models with random weights, saved as transformers and timm save the real ones."""

import json
import string

from palate.training.loop import seeded

SHAPE = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 64,
}
CROP = {"size": {"shortest_edge": 36}, "crop_size": {"height": 32, "width": 32}}


@seeded()
def tiny_text(folder, words=(), kind="bert", **config):
    """Each of `words` is one token, and any other word is spelt out."""
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
    from transformers import AutoConfig, AutoModel, PreTrainedTokenizerFast

    letters = string.ascii_lowercase + string.digits
    tokens = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", *letters, *(f"##{each}" for each in letters)]
    tokens = dict.fromkeys([*tokens, *(word.lower() for word in words)])
    vocabulary = {token: number for number, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="[PAD]", unk_token="[UNK]"
    ).save_pretrained(folder)
    config = SHAPE | {"vocab_size": len(vocabulary), "pad_token_id": 1} | config
    _save(AutoModel.from_config(AutoConfig.for_model(kind, **config)), folder)
    return folder


@seeded()
def tiny_dinov2(folder, **config):
    from transformers import BitImageProcessor, Dinov2Config, Dinov2Model

    # As in the real model, the positions were learnt for a larger picture than the crop.
    _save(Dinov2Model(Dinov2Config(**SHAPE, image_size=48, patch_size=8, **config)), folder)
    BitImageProcessor(**CROP).save_pretrained(folder)
    return folder


@seeded()
def tiny_clip(folder):
    from transformers import CLIPConfig, CLIPImageProcessor, CLIPModel

    text = SHAPE | {"vocab_size": 8, "bos_token_id": 0, "eos_token_id": 2}
    vision = SHAPE | {"image_size": 32, "patch_size": 8}
    _save(CLIPModel(CLIPConfig(text_config=text, vision_config=vision, projection_dim=24)), folder)
    CLIPImageProcessor(**CROP).save_pretrained(folder)
    return folder


@seeded()
def tiny_timm(folder):
    import timm
    import torch
    from safetensors.torch import save_file

    network = timm.create_model("test_efficientnet")
    # Batch norms that have seen nothing would shrink every picture to the same vector.
    torch.optim.swa_utils.update_bn([torch.randn(32, 3, 4, 4).repeat(1, 1, 8, 8)], network)
    preprocessing = {"input_size": [3, 32, 32], "crop_pct": 0.875, "interpolation": "bicubic"}
    config = {
        "architecture": "test_efficientnet",
        "pretrained_cfg": network.pretrained_cfg | preprocessing,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    save_file(network.state_dict(), folder / "model.safetensors")
    return folder


@seeded()
def tiny_t5(folder, words, **config):
    """Each of `words` is one token, and any other word is spelt out."""
    from transformers import T5Config, T5ForConditionalGeneration, T5Tokenizer

    pieces = [(mark, 0.0) for mark in ("<pad>", "</s>", "<unk>")]
    pieces += [(piece, -20.0) for piece in "▁" + string.ascii_letters + string.digits + ".,$%"]
    pieces += [(f"▁{word}", -5.0) for word in dict.fromkeys(words)]
    T5Tokenizer(vocab=pieces, extra_ids=0).save_pretrained(folder)
    shape = {"d_model": 32, "d_kv": 16, "num_heads": 2, "d_ff": 64, "num_layers": 2}
    config = shape | {"vocab_size": len(pieces), "decoder_start_token_id": 0} | config
    _save(T5ForConditionalGeneration(T5Config(**config)), folder)
    return folder


def _save(model, folder):
    import torch
    from transformers import logging

    # Biases start at 0 and norms at 1, which would hide an export that left them out.
    with torch.no_grad():
        for weights in model.parameters():
            if weights.ndim == 1:
                weights += 0.02 * torch.randn_like(weights)
    logging.disable_progress_bar()
    model.save_pretrained(folder)
