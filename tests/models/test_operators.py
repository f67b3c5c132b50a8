"""The operators of real saved models, against what loading and walking them finds."""

import enum
import inspect
import warnings
import zipfile
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional, Tuple

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.ao import quantization
from torch.jit._script import interface

from scriptref.backend import compat
from scriptref.catalog import Target
from scriptref.validate import check

IMAGE = torch.rand(1, 2, 6, 6)
SEQUENCE = torch.rand(2, 3, 4)


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Pair(NamedTuple):
    left: int
    right: float


class Counter:
    def __init__(self, start: int):
        self.value = start

    def step(self) -> int:
        self.value += 1
        return self.value


def count(counter: Counter) -> int:
    return counter.step()


class Language(nn.Module):
    def __init__(self):
        super().__init__()
        self.colour = Colour.BLUE
        self.CONSTANTS = 2
        self.words = {"é": 1, "b": 2}
        self.names = ["naïve", "plain"]
        self.table = {"a": torch.ones(1), "b": torch.zeros(1)}

    def forward(
        self,
        x,
        key: str = "a # (b) é",
        pair: Tuple[int, float] = (1, float("-inf")),
        device: torch.device = torch.device("cpu"),  # noqa: B008
        colour: Colour = Colour.RED,
    ):
        found: Dict[str, List[int]] = {name: [self.words[key]] for name in self.names}
        for index in range(len(found)):
            if self.colour == colour:
                continue
            x = x + index * self.CONSTANTS
        with torch.no_grad():
            x = x.to(device) * self.table[key]
        return x, Pair(pair[0], pair[1]), "torch.from_file(é)", complex(1.0, 2.0), self.names


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.counter = Counter(1)

    def forward(self, x):
        return x.erf() * count(self.counter)


class Exported(nn.Module):
    def forward(self, x, mask: Optional[Tensor] = None):
        return x if mask is None else x[mask]

    @torch.jit.export
    def other(self, x):
        return x.lgamma()


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(4, 4)
        self.head = nn.Linear(4, 2)

    def forward(self, x):
        return self.head(self.lstm(x)[0])


class Block(nn.Module):
    def forward(self, x):
        return F.softmin(x, dim=1) + torch.cumprod(x, 0)


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        self.left = nn.ModuleList([nn.ReLU(), nn.ReLU(inplace=True)])
        self.right = nn.ModuleDict({"block": Block()})

    def forward(self, x):
        for layer in self.left:
            x = layer(x)
        return self.right["block"](x)


class Hooked(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.ones(2)

    def forward(self, x):
        return x + self.weight

    @torch.jit.export
    def __getstate__(self):
        return self.weight.cosh(), self.training

    @torch.jit.export
    def __setstate__(self, state: Tuple[Tensor, bool]):
        self.weight = state[0].acosh()
        self.training = state[1]


def sinh(x):
    return x.sinh()


# As torch saves `wait(fork(sinh, x))`, which 2.16 loads and can no longer script.
FORKING = "def forked():\n  return torch.sinh(x)\nreturn torch.wait(fork(forked))"


class Swappable(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        pass


class Holder(nn.Module):
    inner: interface(Swappable)

    def __init__(self):
        super().__init__()
        self.inner = nn.Tanh()

    def forward(self, x):
        return self.inner.forward(x)


def after(module, inputs: Tuple[Tensor], output: Tensor):
    return output.digamma()


def cnn():
    layers = [
        nn.Conv2d(2, 2, 3),
        nn.BatchNorm2d(2),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(8, 2),
    ]
    return nn.Sequential(*layers).eval()


def statically_quantized():
    stubs = [quantization.QuantStub(), nn.Conv2d(2, 2, 3), nn.Flatten(), nn.Linear(32, 2)]
    model = nn.Sequential(*stubs, quantization.DeQuantStub()).eval()
    model.qconfig = quantization.default_qconfig
    prepared = quantization.prepare(model)
    prepared(IMAGE)
    return quantization.convert(prepared)


def compiled_models():
    traceable = {
        "cnn": (cnn(), IMAGE),
        "nested": (Nested(), SEQUENCE),
        "encoder": (nn.TransformerEncoderLayer(4, 2, 8), SEQUENCE),
        "dynamic": (quantization.quantize_dynamic(Recurrent().eval()), SEQUENCE),
        "static": (statically_quantized(), IMAGE),
    }
    for name, (module, example) in traceable.items():
        yield f"{name}_scripted", compat.script(module.eval())
        yield f"{name}_traced", compat.trace(module, example.clone(), check_trace=False)
        yield f"{name}_frozen", compat.freeze(compat.script(module))
    yield "language_scripted", compat.script(Language())
    yield "language_frozen", compat.freeze(compat.script(Language().eval()))
    yield "function_scripted", compat.script(sinh)
    yield "function_traced", compat.trace(sinh, SEQUENCE)
    for module in (Counting(), Exported(), Hooked(), Holder()):
        yield type(module).__name__.lower(), compat.script(module)
    yield "hooked_child", compat.script(nn.Sequential(nn.Identity(), Hooked()))
    with_hook = nn.Softsign()
    with_hook.register_forward_hook(after)
    yield "forward_hook", compat.script(with_hook)


@pytest.fixture(scope="module")
def paths(archives):
    with warnings.catch_warnings(action="ignore"):
        saved = {name: archives.save(name, compiled) for name, compiled in compiled_models()}
    return saved | {"forking": archives.from_body("forking", FORKING)}


@pytest.fixture(scope="module")
def verdicts(paths):
    """Judged by a target that allows next to nothing, so that every operator is a finding."""
    target = Target(
        ("prim::CallMethod", "prim::Constant"), {"aten::cosh": "Too steep."}, refuses_state_hooks=True
    )
    return dict(zip(paths, check(paths.values(), target=target).models, strict=True))


def finding(verdict, operator):
    (found,) = [each for each in verdict.findings if each.operator == operator]
    return found


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(index for index, line in enumerate(lines) if text in line)


def test_the_operators_are_those_of_load_and_walk(archives, paths, verdicts):
    found = {name: verdict.ops for name, verdict in verdicts.items()}
    assert found == {name: archives.load_and_walk(path) for name, path in paths.items()}


def test_a_frozen_quantized_model_has_objects_among_its_constants(archives, paths, verdicts):
    assert b"PackedParams" in archives.records(paths["static_frozen"])["constants.pkl"]
    assert "quantized::conv2d" in verdicts["static_frozen"].ops


def test_every_model_is_said_to_load_on_the_release_that_saved_it(verdicts):
    def key(release):
        return tuple(map(int, release.split(".")[:2]))

    for name, verdict in verdicts.items():
        assert verdict.loads_on, name
        assert key(verdict.loads_on.first) <= key(torch.__version__) <= key(verdict.loads_on.last), name


def test_exported_methods_count(verdicts):
    assert "aten::lgamma" in verdicts["exported"].ops


def test_a_branch_that_inlining_folds_away_does_not_count(verdicts):
    assert "aten::relu" in verdicts["cnn_scripted"].ops
    assert "aten::relu_" not in verdicts["cnn_scripted"].ops


@pytest.mark.parametrize("name", ["nested_scripted", "nested_traced"])
def test_a_finding_has_the_submodule_and_the_original_line(verdicts, name):
    (place,) = finding(verdicts[name], "aten::cumprod").places
    assert (place.module, Path(place.file)) == ("right.block", Path(__file__))
    assert place.line == line_of(Block.forward, "cumprod")
    assert "torch.cumprod(" in place.code


def test_submodules_that_share_a_function_are_told_apart(verdicts):
    assert [place.module for place in finding(verdicts["nested_scripted"], "aten::relu").places] == ["left.0"]
    assert [place.module for place in finding(verdicts["nested_scripted"], "aten::relu_").places] == [
        "left.1"
    ]


def test_a_line_in_torchs_own_code_comes_with_the_line_that_calls_it(verdicts):
    place = finding(verdicts["nested_scripted"], "aten::neg").places[0]
    assert Path(place.file).name == "functional.py"
    assert place.called_from.line == line_of(Block.forward, "softmin")


def test_lines_stay_right_after_objects_among_the_constants(verdicts):
    (place,) = finding(verdicts["static_frozen"], "aten::dequantize").places
    assert "dequantize()" in place.code


def test_a_finding_names_the_apis_that_produce_the_operator(verdicts):
    assert {"torch.cumprod", "torch.Tensor.cumprod"} <= set(
        finding(verdicts["nested_traced"], "aten::cumprod").apis
    )


def test_state_hooks_of_a_submodule_are_reported_and_judged(verdicts):
    verdict = verdicts["hooked_child"]
    getter, setter = verdict.state_hooks
    assert getter.name.endswith("Hooked.__getstate__") and getter.module == "1"
    assert "aten::cosh" in getter.ops and "aten::acosh" in setter.ops
    assert not {"aten::cosh", "aten::acosh"} & set(verdict.ops)
    assert verdict.forbidden == ("aten::cosh",) and "aten::acosh" in verdict.unrecognised
    assert [each.kind for each in verdict.findings].count("state_hook") == 2


def test_forked_code_and_forward_hooks_are_judged_although_a_walk_misses_them(verdicts):
    for name, operator in [("forking", "aten::sinh"), ("forward_hook", "aten::digamma")]:
        assert operator not in verdicts[name].ops
        assert operator in verdicts[name].side_code[0].ops
        assert operator in verdicts[name].unrecognised


def test_an_unresolved_call_is_refused_even_if_the_target_lists_it(verdicts):
    assert finding(verdicts["holder"], "prim::CallMethod").kind == "unresolved_call"


def test_the_installed_torch_passes_all_but_the_unresolved_call(paths):
    report = check(paths.values())
    assert [Path(model.path).stem for model in report.models if not model.ok] == ["holder"]


def test_weights_are_never_read(archives, paths, monkeypatch):
    opened = []
    original = zipfile.ZipFile.open

    def recording(file, record, mode="r", *arguments, **keywords):
        opened.append(record.filename if mode == "r" else "")
        return original(file, record, mode, *arguments, **keywords)

    records = archives.records(paths["cnn_frozen"])
    weights = {name for name in records if name.startswith(("data/", "constants/"))}
    emptied = archives.from_records("emptied", records | dict.fromkeys(weights, b""))
    expected = archives.load_and_walk(paths["cnn_frozen"])
    monkeypatch.setattr(zipfile.ZipFile, "open", recording)
    assert check([emptied]).models[0].ops == expected
    assert weights and "archive/data.pkl" in opened
    assert not weights & {name.removeprefix("archive/") for name in opened}
