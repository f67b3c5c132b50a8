"""Small models of the kinds that people deploy, with random weights. Those of torch.nn are model-written."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from scriptref.backend.routes import SCRIPT, TRACE
from scriptref.config.targets import builtin_targets, load_target
from scriptref.models.inspector.reference_models import import_transformers, trace_for_host

_SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
TEXT = {
    "BERT": ("bert", _SMALL),
    "RoBERTa": ("roberta", _SMALL),
    "GPT-2": ("gpt2", {"n_embd": 16, "n_layer": 1, "n_head": 2, "use_cache": False}),
    "Llama": ("llama", _SMALL | {"num_key_value_heads": 1, "use_cache": False}),
}
IMAGE = {
    "ResNet": ("resnet", {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}),
    "MobileNetV2": ("mobilenet_v2", {"depth_multiplier": 0.25, "image_size": 32}),
    "Vision transformer": ("vit", _SMALL | {"image_size": 32}),
    "ConvNeXt": ("convnext", {"num_stages": 2, "hidden_sizes": [8, 16], "depths": [1, 1]}),
}


@dataclass(frozen=True)
class Built:
    """`scripted` is None if the model's code doesn't script."""

    name: str
    origin: str
    example: tuple[torch.Tensor, ...]
    traced: Any
    scripted: Any


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed, self.head = nn.Embedding(32, 8), nn.Linear(16, 2)
        self.lstm = nn.LSTM(8, 8, batch_first=True, bidirectional=True)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        states, _ = self.lstm(self.embed(input_ids))
        return self.head((states * attention_mask.unsqueeze(-1)).sum(1))


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(32, 8)
        layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 1, enable_nested_tensor=False)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.encoder(self.embed(input_ids), src_key_padding_mask=attention_mask == 0)


def _block(before: int, after: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU(inplace=True))


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down, self.bottom = _block(3, 4), nn.Sequential(nn.MaxPool2d(2), _block(4, 8))
        self.grow, self.up, self.head = nn.ConvTranspose2d(8, 4, 2, 2), _block(8, 4), nn.Conv2d(4, 1, 1)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        skip = self.down(image)
        return self.head(self.up(torch.cat([skip, self.grow(self.bottom(skip))], 1))).sigmoid()


def build_all() -> Iterator[Built]:
    """Each is traced in eval mode and without gradients. Text models take what Elasticsearch passes."""
    transformers = import_transformers()
    calls = load_target(builtin_targets()["elasticsearch"]).calls
    image, ids = (torch.rand(1, 3, 32, 32),), torch.ones(1, 32, dtype=torch.int64)
    with torch.no_grad():
        for name, (kind, settings) in (TEXT | IMAGE).items():
            words = {"vocab_size": 32, "bos_token_id": 0, "eos_token_id": 2} if name in TEXT else {}
            config = transformers.AutoConfig.for_model(
                kind, torchscript=True, return_dict=False, **settings, **words
            )
            model = transformers.AutoModel.from_config(config).eval()
            traced = trace_for_host(model, calls) if name in TEXT else TRACE.convert(model, image, {})
            count = len(traced.forward.schema.arguments) - 1
            example = tuple(ids.clone() for _ in range(count)) if name in TEXT else image
            yield Built(name, f"transformers {transformers.__version__}", example, traced, _scripted(model))
        own = {"LSTM": Recurrent(), "nn.TransformerEncoder": Encoder(), "U-Net": UNet()}
        for name, module in own.items():
            example = image if isinstance(module, UNet) else (ids, ids.clone())
            yield Built(
                name, "torch.nn", example, TRACE.convert(module.eval(), example, {}), _scripted(module)
            )


def _scripted(model: nn.Module) -> Any:
    try:
        return SCRIPT.convert(model, (), {})
    except Exception:  # The compiler and its frontend raise many types.
        return None
