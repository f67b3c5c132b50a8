"""Compare the load ranges that `scriptref check` predicts with real loads in installs of each release.

    python tests/validate/real_loads.py FOLDER --savers PYTHON... --loaders PYTHON...

Each PYTHON has one torch release, and can import scriptref. The savers write models into FOLDER: a call of
each overload that not every release has, and whole modules, scripted, traced and frozen. Exits with 1 if
any prediction is wrong. pytest doesn't run this, since it needs the installs.
"""

import argparse
import json
import subprocess
import sys
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Dict, List, Optional, Union

import torch
import torch.nn.functional as F
from torch import nn
from torch.ao import quantization

from scriptref.backend import compat
from scriptref.catalog.history.ranges import load_history
from scriptref.isolation.workers import Workers
from scriptref.script.schemas import parse_schema
from scriptref.validate import check
from scriptref.versions import release_of

RELEASE = release_of(torch.__version__)
IMAGE = torch.rand(2, 4, 8, 8)
SEQUENCE = torch.rand(2, 5, 4)


def annotation(type_, scalar):
    inner = [annotation(each, scalar) for each in type_.inner]
    name = scalar if type_.name == "Number" else "int" if type_.is_variable else type_.name
    return f"{name}[{', '.join(inner)}]" if inner else name


def calls(schema):
    """Functions that call an overload: with its required arguments, with one more, and with all."""
    required = [each for each in schema.arguments if each.default is None]
    optional = [each for each in schema.arguments if each.default is not None]
    for extra in dict.fromkeys([(), tuple(optional[:1]), tuple(optional)]):
        given = [each for each in schema.arguments if each in required or each in extra]
        for scalar, unwrap in [("float", False), ("int", True)]:
            types = [each.type.required if unwrap else each.type for each in given]
            parameters = [f"a{index}: {annotation(each, scalar)}" for index, each in enumerate(types)]
            values = [f"{each.name}=" * each.keyword_only + f"a{index}" for index, each in enumerate(given)]
            call = f"torch.ops.{schema.name.replace('::', '.')}({', '.join(values)})"
            yield f"def f({', '.join(parameters)}):\n    return {call}\n"


def in_forks(tasks):
    with Workers(tuple, timeout=120) as workers:
        return workers.map(lambda task, _: task(), tasks, per_worker=len(tasks) + 1, tries=1).results()


def save_calls(folder, every):
    history = load_history()
    spans = {}
    for schemas in history.overloads.values():
        for text, span in schemas.items():
            spans[parse_schema(text)] = spans.get(parse_schema(text), frozenset()) | span
    changing = [
        schema for schema, span in spans.items() if RELEASE in span and len(span) < len(history.releases)
    ]
    sources = list(dict.fromkeys(source for schema in changing for source in calls(schema)))
    scope = {"torch": torch, "Generator": torch.Generator, "Device": torch.device, "Tensor": torch.Tensor}
    for index, source in enumerate(sources[::every]):
        with suppress(RuntimeError):
            compat.define(source, compat.resolver(scope)).save(str(folder / f"{RELEASE}-call-{index}.pt"))


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)

    def forward(self, x):
        return self.attention(x, x, x)[0]


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.layer = kind(4, 4, batch_first=True)

    def forward(self, x):
        return self.layer(x)[0]


class Functional(nn.Module):
    def forward(self, x):
        x = F.normalize(F.pad(x, [1, 1], mode="reflect"), dim=1)
        x = F.gelu(F.dropout(x, 0.1, self.training), approximate="tanh")
        return F.cross_entropy(x[:, :, 0], x[:, :, 1].softmax(1)) + torch.norm(x) + torch.cdist(x, x).sum()


class Reductions(nn.Module):
    def forward(self, x):
        return x.std(1, True).sum() + x.var(dim=[0, 1]).sum() + x.argsort(dim=1).sum() + x.unique().sum()


class Initialising(nn.Module):
    def forward(self, x):
        return nn.init.uniform_(torch.empty_like(x)) + torch.randn_like(x) + torch.randint(3, [4])


class Containers(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = {"é": 1, "b": 2}

    def forward(self, x, name: Optional[str] = None):
        found: Dict[str, List[int]] = {key.upper(): [value] for key, value in self.words.items()}
        with torch.no_grad():
            y = x * len(found) + (0 if name is None else len(name.split(",")))
        return y.masked_fill(y > 1, float("-inf")), sorted(x.shape), f"{x.dim()}"


class Pads(nn.Module):
    def forward(self, x):
        return nn.utils.rnn.pad_sequence([x[0], x[1]], batch_first=True)


class Linear(nn.Module):
    def forward(self, x):
        square = x[0].T @ x[0] + torch.eye(4)
        return torch.linalg.solve(square, square) + torch.fft.rfft(x).abs().sum() + torch.einsum("ii", square)


class Language(nn.Module):
    def forward(self, x, n: Union[int, str] = 1):
        sizes: List[int] = x.long().flatten().tolist()
        del sizes[0]
        later = torch.jit.fork(F.relu, x)
        count = n if isinstance(n, int) else len(n)
        return torch.jit.wait(later) * complex(1.0, count), sizes[::2], -(2**62), 1e-300, x.device.type


class Seeded(nn.Module):
    def forward(self, x):
        generator = torch.Generator()
        generator.manual_seed(1)
        return torch.randn(x.shape, generator=generator)


class Booleans(nn.Module):
    def forward(self, x):
        return torch.full([2], True), torch.where(x > 0, 1.0, 0.0), torch.any(x > 0, dim=[0, 1])


def statically_quantized():
    model = nn.Sequential(quantization.QuantStub(), nn.Conv2d(4, 4, 3), nn.ReLU()).eval()
    model.qconfig = quantization.default_qconfig
    return quantization.convert(quantization.prepare(model))


class Holder(nn.Module):
    def __init__(self, tensor):
        super().__init__()
        self.register_buffer("held", tensor)

    def forward(self, x):
        return x, self.held


def modules():
    layers = [
        *(
            "AdaptiveAvgPool2d(2)",
            "AdaptiveMaxPool2d(2)",
            "AvgPool2d(2)",
            "BatchNorm2d(4)",
            "Conv2d(4, 4, 3)",
        ),
        *("Conv2d(4, 4, 3, padding=1, padding_mode='circular')", "ConvTranspose2d(4, 4, 3)", "Dropout2d()"),
        *("GroupNorm(2, 4)", "InstanceNorm2d(4)", "LayerNorm(8)", "LocalResponseNorm(2)", "LPPool2d(2, 2)"),
        *("FractionalMaxPool2d(2, 2)", "MaxPool2d(2)", "PixelShuffle(2)", "PReLU()", "RMSNorm(8)", "RReLU()"),
        *("Softmax(1)", "Unfold(2)", "Upsample(scale_factor=2.0)", "Upsample(size=4, mode='bicubic')"),
    ]
    for layer in layers:
        if hasattr(nn, layer.partition("(")[0]):
            yield eval(layer, vars(nn)), IMAGE
    yield statically_quantized(), IMAGE
    dynamic = quantization.quantize_dynamic
    for module in [
        *(Attention(), Functional(), Reductions(), Initialising(), Containers(), Pads(), Linear()),
        *(Language(), Seeded(), Booleans()),
        *(Recurrent(nn.LSTM), Recurrent(nn.GRU), nn.TransformerEncoderLayer(4, 2, 8)),
        *(dynamic(nn.Sequential(nn.Linear(4, 4))), dynamic(Recurrent(nn.LSTM))),
    ]:
        yield module, SEQUENCE
    for dtype in sorted({each for each in vars(torch).values() if isinstance(each, torch.dtype)}, key=str):
        if not str(dtype).startswith("torch.q"):
            yield Holder(torch.empty(2, dtype=dtype)), SEQUENCE
    yield Holder(torch.eye(2).to_sparse()), SEQUENCE
    yield Holder(torch.eye(2).to_sparse_csr()), SEQUENCE


def save_modules(folder):
    def save(index, module, example, form):
        compiled = (
            compat.trace(module, example, check_trace=False) if form == "traced" else compat.script(module)
        )
        path = folder / f"{RELEASE}-module-{index}-{type(module).__name__}-{form}.pt"
        path.write_bytes((compat.freeze(compiled) if form == "frozen" else compiled).save_to_buffer())

    # A release that can't script or trace a module just contributes none.
    tasks = [
        partial(save, index, module.eval(), example, form)
        for index, (module, example) in enumerate(modules())
        for form in (["scripted"] if isinstance(module, Holder) else ["scripted", "traced", "frozen"])
    ]
    in_forks(tasks)


def load_all(folder):
    def loads(path):
        with suppress(Exception):
            return compat.load(str(path)) is not None
        return False

    paths = sorted(folder.glob("*.pt"))
    results = in_forks([partial(loads, path) for path in paths])
    loaded = [path.name for path, result in zip(paths, results, strict=True) if result is True]
    (folder / f"loaded-{RELEASE}.json").write_text(json.dumps(loaded))


def compare(folder):
    measured = load_history().releases
    files = {path.stem.removeprefix("loaded-"): path for path in folder.glob("loaded-*.json")}
    loaded = {
        release: set(json.loads(files[release].read_text())) for release in measured if release in files
    }
    verdicts = check(sorted(folder.glob("*.pt"))).models
    wrong = too_hopeful = limited = 0
    for verdict in verdicts:
        found = verdict.loads_on
        span = measured[measured.index(found.first) : measured.index(found.last) + 1] if found else ()
        predicted = [release for release in loaded if release in span and release not in found.gaps]
        real = [release for release in loaded if Path(verdict.path).name in loaded[release]]
        limited += len(real) < len(loaded)
        if predicted != real:
            wrong += 1
            too_hopeful += bool(set(predicted) - set(real))
            print(
                verdict.path,
                verdict.first_set_by and verdict.first_set_by.what,
                "predicted:",
                *predicted,
                "real:",
                *real,
            )
    print(f"{len(verdicts)} models in {len(loaded)} releases, of which {limited} don't load in all.")
    print(f"{wrong} ranges are wrong, and {too_hopeful} of those claim a release that fails.")
    return int(wrong > 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--savers", nargs="*", default=[])
    parser.add_argument("--loaders", nargs="*", default=[])
    parser.add_argument("--every", type=int, default=1, help="keep only every nth call")
    parser.add_argument("--step", choices=["save", "load"], help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    if arguments.step == "save":
        save_calls(folder, arguments.every)
        return save_modules(folder)
    if arguments.step == "load":
        return load_all(folder)
    for step, pythons in [("save", arguments.savers), ("load", arguments.loaders)]:
        for python in pythons:
            subprocess.run(
                [python, __file__, folder, "--step", step, f"--every={arguments.every}"], check=True
            )
    return compare(folder)


if __name__ == "__main__":
    sys.exit(main())
