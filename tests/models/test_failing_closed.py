"""Models that torch can't compile, that crash it, or that try to get their code run."""

import pickle

import pytest
import torch

from scriptref.backend import compat
from scriptref.models.archive.constants import empty_object
from scriptref.validate import check

# Each writes the file MARK if it runs.
WRITER = 'def write() -> int:\n  torch.save(1, "MARK")\n  return 1\n'
SET_STATE = """
class M(Module):
  def forward(self: __torch__.M, x: Tensor) -> Tensor:
    return x
  def __getstate__(self: __torch__.M) -> Dict[str, int]:
    return {"a": 1}
  def __setstate__(self: __torch__.M, state: Dict[str, int]) -> NoneType:
    torch.save(1, "MARK")
    return None
"""
CLASS = "class M(Module):\n"
FORWARD = CLASS + "  def forward(self: __torch__.M,{}) -> int:\n    return n\n"
COMPUTED = {
    "default": FORWARD.format("n: int=__torch__.write()"),
    "spaced": FORWARD.format("\nn: int=(__torch__ . write) ()"),
    "constant": "class M(Module):\n  n : Final[int] = __torch__.write()\n",
    "nested": (
        "class M(Module):\n  def forward(self: __torch__.M) -> int:\n"
        "    def inner(n: int=__torch__.write()) -> int:\n      return n\n    return 1\n"
    ),
    "after_string": "class M(Module):\n  n : Final[Tuple[str, int]] = ('\\\\\"#', __torch__.write())\n",
    "fake_tuple": CLASS + "  n : Final[int] = __torch__.write()\nclass write(NamedTuple):\n  a : int\n",
}


def kinds(verdict):
    return [finding.kind for finding in verdict.findings]


@pytest.mark.parametrize("name", COMPUTED)
def test_a_computed_default_or_constant_is_refused_before_it_can_run(archives, tmp_path, name):
    mark = tmp_path / "mark"
    path = archives.from_code(name, COMPUTED[name] + WRITER.replace("MARK", str(mark)))
    (verdict,) = check([path]).models
    assert "would run its code" in verdict.error and not verdict.ok and not mark.exists()


def test_loading_does_run_a_computed_default(archives, tmp_path):
    mark = tmp_path / "mark"
    compat.load(str(archives.from_code("control", COMPUTED["default"] + WRITER.replace("MARK", str(mark)))))
    assert mark.exists()


def test_setstate_is_judged_and_not_run(archives, tmp_path):
    mark = tmp_path / "mark"
    code = SET_STATE.replace("MARK", str(mark))
    as_constant = empty_object("__torch__.M")[:-1] + pickle.TUPLE1 + pickle.STOP
    paths = [
        archives.from_code("top", code),
        archives.from_code("held", code, **{"constants.pkl": as_constant}),
    ]
    for verdict in check(paths, target="elasticsearch").models:
        assert verdict.forbidden == ("aten::save",) and kinds(verdict).count("state_hook") == 2
    assert not mark.exists()
    compat.load(str(paths[0]))
    assert mark.exists()


def test_a_pickle_that_names_python_code_is_refused_and_not_run(archives, tmp_path):
    mark = tmp_path / "mark"
    name = str(mark).encode()
    data = b"\x80\x02cos\nmkdir\nX" + len(name).to_bytes(4, "little") + name + b"\x85R\x85."
    (verdict,) = check([archives.from_body("python", "return x", **{"constants.pkl": data})]).models
    assert "os.mkdir" in verdict.error and not mark.exists()


@pytest.fixture(scope="module")
def verdicts(archives):
    helper = "def remainder(n: int) -> int:\n  return torch.remainder(1, 0)\n"
    unused_hook = SET_STATE.replace("class M", "class Unused").replace("__torch__.M", "__torch__.Unused")
    doubling = "def f0(x: Tensor) -> Tensor:\n  return torch.relu(x)\n" + "".join(
        f"def f{n + 1}(x: Tensor) -> Tensor:\n  return __torch__.f{n}(__torch__.f{n}(x))\n" for n in range(40)
    )
    chain = "".join(f"def g{n}(x: Tensor) -> Tensor:\n  return __torch__.g{n + 1}(x)\n" for n in range(510))
    chain += "def g510(x: Tensor) -> Tensor:\n  return x\n"
    # From the end of the chain, so that torch's own recursion stays shallow.
    calls = "".join(f"x = __torch__.g{n}(x)\n" for n in range(500, -1, -50))
    # To torch, NEWOBJ only drops what is on top of the stack.
    decoy_first = empty_object("__torch__.Decoy")[:-1] + pickle.NEWOBJ + empty_object("__torch__.M")[2:]
    paths = [
        archives.from_body("crash", "return torch.add(x, __torch__.remainder(1))", helper),
        archives.from_body("fine", "return torch.relu(x)"),
        archives.from_body("ill_typed", "return torch.relu(1, 2, 3)"),
        archives.from_body("custom", "y = ops.mine.blur(torch.lgamma(x), 2)\nreturn ops.yours.sharpen(y)"),
        archives.from_body("custom_pair", "a, b = ops.mine.halves(x)\nreturn torch.as_strided(a, [1], [1])"),
        archives.from_body("custom_class", "y = __torch__.torch.classes.mine.Box.__new__(x)\nreturn x"),
        archives.from_body("future_version", "return x", version=b"99\n"),
        archives.from_body("unused_hook", "return x", unused_hook),
        archives.from_body("hook_beside_error", "return torch.relu(1, 2, 3)", unused_hook),
        archives.from_body("doubling", "return __torch__.f40(x)", doubling),
        archives.from_body("chain", calls + "return x", chain),
        archives.from_body(
            "decoy",
            "return torch.lgamma(x)",
            "class Decoy(Module):\n  training : Final[bool] = True\n",
            **{"data.pkl": decoy_first},
        ),
    ]
    return {
        path.stem: verdict
        for path, verdict in zip(paths, check(paths, target="elasticsearch").models, strict=True)
    }


def test_a_crash_of_torch_is_a_refusal_of_that_model_alone(verdicts):
    assert kinds(verdicts["crash"]) == ["uninspected"]
    assert "torch crashed on it" in verdicts["crash"].findings[0].message
    assert kinds(verdicts["fine"]) == ["signature"] and verdicts["fine"].ops == ("aten::relu",)


@pytest.mark.parametrize("name", ["ill_typed", "future_version", "custom_class"])
def test_what_does_not_compile_never_passes(verdicts, name):
    assert "uninspected" in kinds(verdicts[name]) and verdicts[name].loads_on is None


def test_every_missing_custom_operator_is_named_beside_the_other_findings(verdicts):
    verdict = verdicts["custom"]
    missing = [finding for finding in verdict.findings if finding.kind == "not_installed"]
    assert [finding.operator for finding in missing] == ["mine::blur", "yours::sharpen"]
    assert "--library" in missing[0].advice and "ops.mine.blur" in missing[0].places[0].code
    assert verdict.unrecognised == ("aten::lgamma", "mine::blur", "yours::sharpen")
    assert "uninspected" not in kinds(verdict)
    assert verdict.loads_on is None


def test_a_model_that_cannot_compile_is_still_judged_by_the_names_in_its_code(verdicts):
    assert verdicts["custom_pair"].forbidden == ("aten::as_strided",)
    assert {"not_installed", "uninspected"} <= set(kinds(verdicts["custom_pair"]))


def test_a_hook_counts_wherever_it_is_in_the_archive(verdicts):
    assert kinds(verdicts["unused_hook"]).count("state_hook") == 2


def test_hooks_are_reported_even_if_the_model_does_not_compile(verdicts):
    assert [hook.ops for hook in verdicts["hook_beside_error"].state_hooks] == [(), ("aten::save",)]


def test_calls_that_multiply_are_refused_before_inlining(verdicts):
    assert "limit of 1,000,000 nodes once inlined" in verdicts["doubling"].error


def test_deeply_nested_calls_are_refused(verdicts):
    assert "limit of 500 nested calls" in verdicts["chain"].error


def test_the_top_class_is_the_one_that_unpickling_ends_with(verdicts):
    assert verdicts["decoy"].unrecognised == ("aten::lgamma",)


def test_importing_a_module_registers_its_operators(archives, tmp_path, monkeypatch):
    (tmp_path / "my_operators.py").write_text(
        "import torch\nlibrary = torch.library.Library('mine', 'DEF')\n"
        "library.define('halves(Tensor x) -> (Tensor, Tensor)')\n"
    )
    monkeypatch.chdir(tmp_path)
    path = archives.from_body("halves", "a, b = ops.mine.halves(x)\nreturn torch.add(a, b)")
    (verdict,) = check([path], imports=["my_operators"], torch=torch.__version__).models
    assert verdict.ok and "mine::halves" in verdict.ops
    assert verdict.notes == ("It loads only where a library registers mine::halves.",)
