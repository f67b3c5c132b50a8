"""Save the models that `proof_models.toml` describes."""

import copy
import runpy
import textwrap
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from architectures import build_all
from torch import nn

from scriptref.backend import compat
from scriptref.backend.routes import SCRIPT, TRACE
from scriptref.models.inspector.reference_models import import_transformers

TABLE = Path(__file__).with_suffix(".toml")
_HEAD = "import torch\nimport torch.nn.functional as F\n"


@dataclass(frozen=True)
class Sample:
    name: str
    kind: str
    path: Path
    example: tuple[torch.Tensor, ...]


class WithUnusedMethod(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.relu()

    @torch.jit.export
    def unused(self, x: torch.Tensor) -> torch.Tensor:
        return x.lgamma()


class WithState(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.last = torch.zeros(1, 4, 8, 8)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        self.last = self.last + x
        return self.last * 2


def save_samples(folder: Path) -> list[Sample]:
    torch.manual_seed(0)
    samples = []
    for index, (name, kind, compiled, example) in enumerate(_compiled(folder)):
        samples.append(Sample(name, kind, folder / f"{index}.pt", (example,)))
        compat.save(compiled, str(samples[-1].path))
    for built in build_all():
        for kind, compiled in (("architecture", built.traced), ("scripted", built.scripted)):
            if compiled is not None:
                samples.append(Sample(built.name, kind, folder / f"{len(samples)}.pt", built.example))
                compat.save(compiled, str(samples[-1].path))
    return samples


def _compiled(folder: Path) -> Iterator[tuple[str, str, Any, torch.Tensor]]:
    table, x = tomllib.loads(TABLE.read_text(encoding="utf-8")), torch.rand(1, 4, 8, 8)
    names = {"nn": nn, "WithState": WithState, "WithUnusedMethod": WithUnusedMethod}
    modules = {body: _module_of(body, folder, index) for index, body in enumerate(table["expressions"])}
    modules |= {text: eval(text, names) for text in table["modules"]}
    for name, module in modules.items():
        yield name, "traced", TRACE.convert(copy.deepcopy(module.eval()), [x], {}), x
        yield name, "scripted", SCRIPT.convert(module, [x], {}), x
    for text in table["quantized"]:
        for how, module in _quantized(eval(text, names), x):
            yield f"{text}, quantized {how}", "traced", TRACE.convert(module, [x], {}), x
    for name, settings in table["architectures"].items():
        module, example = _architecture(name, settings)
        yield name, "architecture", TRACE.convert(module, [example], {}), example


def _module_of(body: str, folder: Path, index: int) -> nn.Module:
    """The compiler reads source from a file."""
    *steps, result = body.split("\n")
    code = textwrap.indent("\n".join([*steps, f"return {result}"]), " " * 8)
    path = folder / f"expression{index}.py"
    path.write_text(f"{_HEAD}class M{index}(torch.nn.Module):\n    def forward(self, x):\n{code}\n")
    module: nn.Module = runpy.run_path(str(path), run_name="__main__")[f"M{index}"]()
    return module


def _quantized(module: nn.Module, x: torch.Tensor) -> Iterator[tuple[str, nn.Module]]:
    quantization: Any = torch.ao.quantization
    wrapped = quantization.QuantWrapper(module).eval()
    wrapped.qconfig = quantization.default_qconfig
    observed = quantization.prepare(wrapped)
    observed(x)
    yield "statically", quantization.convert(observed)
    if isinstance(module, nn.Linear):
        yield "dynamically", quantization.quantize_dynamic(nn.Sequential(module), {nn.Linear})


def _architecture(model_type: str, settings: dict[str, Any]) -> tuple[nn.Module, torch.Tensor]:
    transformers = import_transformers()
    config = transformers.AutoConfig.for_model(model_type, torchscript=True, return_dict=False, **settings)
    model = transformers.AutoModel.from_config(config).eval()
    is_text = model.main_input_name == "input_ids"
    return model, torch.full((1, 8), 5) if is_text else torch.rand(1, 3, 32, 32)
