"""What `check` reads from the flow of values, against what the model does when it runs."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from scriptref.backend import compat
from scriptref.cli import check_ci
from scriptref.validate import check

pytestmark = pytest.mark.filterwarnings("ignore")

IDS = torch.ones(1, 4, dtype=torch.int64)
X = torch.ones(2, 4)


class Encoder(nn.Module):
    def __init__(self, finish):
        super().__init__()
        self.embed, self.dense, self.norm = nn.Embedding(8, 4), nn.Linear(4, 4), nn.LayerNorm(4)
        self.finish = finish

    def forward(self, ids, mask):
        x = self.embed(ids)
        return self.finish(self.norm(x + self.dense(x)), mask)


class Either(nn.Module):
    def forward(self, ids, mask):
        return ids * mask if ids.size(0) > 1 else ids / mask


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x.clone())


ENDINGS = {
    "plain": lambda x, mask: (x, mask),
    "scaled": lambda x, mask: x * 0.5 + 1,
    "pooled": lambda x, mask: (x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True),
    "float_mask": lambda x, mask: x * mask[..., None].float(),
    "cast": lambda x, mask: x.float().softmax(-1),
    "cast_back": lambda x, mask: x.float().softmax(-1).type_as(x),
    "joined": lambda x, mask: torch.cat(x.chunk(2, 1), -1).tanh(),
    "product": lambda x, mask: mask * mask + 1,
    "halved": lambda x, mask: mask * 0.5,
    "ratio": lambda x, mask: mask / mask,
    "counted": lambda x, mask: (x > 0).sum(-1),
    "chosen": lambda x, mask: torch.where(x > 0, x, torch.zeros(4)),
}


def test_the_dtype_of_a_result_is_that_of_a_real_call(archives):
    paths = []
    for dtype in ("float16", "float32"):
        for name, finish in ENDINGS.items():
            traced = compat.trace(Encoder(finish).to(getattr(torch, dtype)).eval(), (IDS, IDS.clone()))
            paths.append(archives.save(f"{name}_{dtype}", traced))
            if name == "scaled":
                paths.append(archives.save(f"frozen_{dtype}", compat.freeze(traced)))
    for path, verdict in zip(paths, check(paths, target="elasticsearch").models, strict=True):
        result = compat.load(str(path))(IDS, IDS)
        real = str((result[0] if isinstance(result, tuple) else result).dtype).removeprefix("torch.")
        [found] = [each for each in verdict.methods[0].results if each.given == "int64"]
        assert (found.dtypes, found.certain) == ((real,), True), path.name
        advice = [each.advice for each in verdict.findings if each.kind == "signature"]
        cast = "Convert the result with .to(torch.float32), and save the model again."
        assert advice == [cast] * (real in ("float16", "int64")), path.name


def test_a_dtype_that_is_only_likely_is_a_warning(archives):
    likely = compat.trace(Encoder(lambda x, mask: F.mish(x)).half().eval(), (IDS, IDS.clone()))
    paths = [archives.save("likely", likely), archives.script("either", Either())]
    verdicts = check(paths, target="elasticsearch").models
    for verdict, dtype in zip(verdicts, ("float16", "int64"), strict=True):
        assert all(each.kind != "signature" for each in verdict.findings)
        assert f"may be {dtype}," in verdict.warnings[0].message


class Remembering(nn.Module):
    def __init__(self):
        super().__init__()
        self.last = torch.zeros(1)

    def forward(self, ids, mask):
        result, self.last = self.last, ids
        return result


def test_a_dtype_that_cannot_be_followed_is_a_warning(archives):
    [verdict] = check([archives.script("remembering", Remembering())], target="elasticsearch").models
    doubts = [each.message for each in verdict.warnings if each.kind == "not_judged"]
    assert ["couldn't be told from the file" in each for each in doubts] == [True]


WRITES = {
    "for t in [self.a, self.b]:\n  t.add_(1)": "ab",
    "y = self.a if bool(x.sum() > 0) else self.b\ny.add_(1)": "ab",
    "torch.add(self.a, 1, out=self.b)": "b",
    "torch.add(self.a, 1, out=self.b).add_(1)": "b",
    "v, i = torch.sort(x, values=self.a, indices=self.c)": "ac",
    "y = self.a\nfor i in range(x.size(0)):\n  y.add_(1)\n  y = self.b": "ab",
    "ts = [x]\nts.append(self.c)\nfor t in ts[1:]:\n  t[0].add_(1)": "c",
    "d = {'k': self.a}\nfor t in d.values():\n  t.add_(1)": "a",
    "for t in self.b.chunk(2):\n  t.add_(1)": "b",
    "ts = [self.a, self.b]\nts[1].add_(1)": "b",
    "ts = [self.a]\nts.append(x)\nx = torch.cat(ts).add_(1)": "",
    "for t in [self.a.clone(), self.b * 2]:\n  t.add_(1)": "",
}


def test_changes_follow_containers_branches_loops_and_written_arguments(archives):
    paths = []
    for number, body in enumerate(WRITES):
        lines = "".join(f"    {line}\n" for line in body.split("\n"))
        head = "class M(Module):\n  a : Tensor\n  b : Tensor\n  c : Tensor\n"
        code = f"{head}  def forward(self: __torch__.M, x: Tensor) -> Tensor:\n{lines}    return x\n"
        paths.append(archives.from_code(f"writes{number}", code))
    found = [["".join(it.changes) for it in each.methods] for each in check(paths).models]
    assert dict(zip(WRITES, found, strict=True)) == {body: [names] for body, names in WRITES.items()}


def assigning(y):
    y[0] = 1.0
    return y


def zeroing(y):
    y[:, 1:].zero_()
    return y


def test_a_write_to_a_slice_needs_the_opset_of_index_put(archives):
    functions = (assigning, zeroing, lambda y: y.add_(1)[0])
    paths = [archives.save(f"slice{at}", compat.trace(Calling(it), X)) for at, it in enumerate(functions)]
    *refused, whole = check(paths, target="onnx-9").models
    assert whole.ok and check(paths, target="onnx-11").ok
    for verdict in refused:
        [finding] = verdict.findings
        assert finding.operator == "aten::index_put_" and finding.places[0].file == __file__


def test_warnings_name_the_cpu_and_the_dropout_of_attention(archives):
    attention = Calling(lambda x: F.scaled_dot_product_attention(x, x, x, dropout_p=0.5)).eval()
    paths = [archives.from_body("cpu", "return torch.cpu(x)")]
    report = check([*paths, archives.save("dropping", compat.trace(attention, X[None]))])
    assert "puts tensors on cpu" in report.models[0].warnings[0].message
    assert "dropout_p=0.0" in report.models[1].warnings[0].message
    assert "traced on `float32[1, 2, 4]`" in check_ci.markdown(report)
