"""A file gives Python's results on calls that `save` never saw, and raises where it has fixed a decision."""

import copy
import tomllib
from pathlib import Path

import pytest
import torch

from scriptref.backend import compat
from scriptref.save import saving
from scriptref.usercode.outcomes import differs, frozen
from scriptref.versions import release_key

HERE = Path(__file__).parent
KEPT, GUARDED, REFUSED = (
    tomllib.loads((HERE / f"{name}.toml").read_text()) for name in ("kept", "guarded", "refused")
)
LATER = [
    *("(torch.randn(5, 4) + 3,)", "(torch.randn(1, 4) - 3,)", "(torch.randn(11, 4) / 50,)"),
    *("(torch.randn(3, 4) * 40,)", "(torch.randn(2, 4),)"),
]


@pytest.fixture(autouse=True)
def no_trial_at_thresholds(monkeypatch):
    """These models test how a file is written, so no trial may find their rare branches."""
    monkeypatch.setattr(saving, "thresholds", lambda *_: [])


def require(case):
    if release_key(torch.__version__) < release_key(case.get("since", "2.0")):
        pytest.skip(f"needs torch {case['since']}")


def assert_alike(model, file, calls):
    for number, call in enumerate(calls):
        results = []
        for each in (model, file):
            torch.manual_seed(number)
            results.append(frozen(each(*copy.deepcopy(call))))
        assert not differs(*results), f"call {number}"


@pytest.mark.parametrize("name", KEPT)
def test_the_file_keeps_everything(name, net, saved):
    require(KEPT[name])
    home = net(**KEPT[name])
    report = saved(model := home.build(), home.inputs())
    assert (report.route, report.findings) == ("script", ())
    later = [eval(each, vars(home)) for each in KEPT[name].get("later", LATER)]
    assert_alike(model, compat.load(report.out), later)


@pytest.mark.parametrize("path", sorted(HERE.glob("hard_to_save/*.py")), ids=lambda path: path.stem)
def test_a_model_whose_plain_trace_is_wrong_is_right_on_later_calls(path, imported, saved):
    home = imported(path)
    report = saved(model := home.build(), home.inputs())
    assert_alike(model, compat.load(report.out), home.later_calls())


@pytest.mark.parametrize("name", GUARDED)
def test_a_fixed_decision_is_a_limit_with_its_line_and_the_file_raises_outside_it(name, net, saved):
    home = net(**(case := GUARDED[name]))
    report = saved(model := home.build(), home.inputs(), route=case.get("route", "auto"))
    lines = Path(home.__file__).read_text().split("\n")
    assert any(case["at"] in lines[each.line - 1] for each in report.limits if each.file.endswith("net.py"))
    assert_alike(model, file := compat.load(report.out), [eval(case["inside"], vars(home))])
    model(*(outside := eval(case["outside"], vars(home))))
    with pytest.raises(torch.jit.Error, match=r"net\.py:\d+: this file takes only"):
        file(*outside)


@pytest.mark.parametrize("name", REFUSED)
def test_what_no_file_can_do_is_refused_at_its_line(name, net, saved, tmp_path):
    require(case := REFUSED[name])
    home = net(**case)
    report = saved(home.build(), home.inputs(), out=case.get("out", "model.pt"))
    assert not report.ok and not list(tmp_path.glob("model.*"))
    last = report.findings[-1]
    assert case["says"] in last.message and case["at"] in last.code and last.fix


def test_a_normalised_weight_in_a_loop_is_no_state(imported, saved):
    home = imported(HERE / "hard_to_save/loop_around_einops.py")
    changes = " ".join(each.message for each in saved(home.build(), home.inputs()).changes)
    assert "folded into constants" in changes and "from call to call" not in changes


def test_methods_share_the_state_of_one_object(net, saved):
    home = net(
        "self.total = self.total + x.sum(0)\nreturn self.total",
        init="self.total, self.options = torch.zeros(4), object()",
        above="def reset(self, to=0.0, **unused):\n    self.total = torch.full((4,), to)",
    )
    home.Net.reset = home.reset
    report = saved(home.build(), home.inputs(), calls=[("reset", (2.0,))])
    file = compat.load(report.out)
    assert file(torch.ones(2, 4)).tolist() == [2] * 4
    file.reset(5.0)
    assert file(torch.ones(1, 4)).tolist() == [6] * 4


def test_a_trace_that_is_asked_for_keeps_state(imported, saved):
    home = imported(HERE / "hard_to_save/streaming_options.py")
    report = saved(model := home.build(), home.inputs(), route="trace")
    assert report.route == "trace"
    assert_alike(model, compat.load(report.out), home.later_calls())


@pytest.mark.filterwarnings("ignore:.*weight_norm.*deprecated")
def test_a_weight_that_a_hook_normalises_is_folded(net, saved):
    home = net("return (lambda: self.fc(x))()", init="self.fc = nn.utils.weight_norm(nn.Linear(4, 4))")
    report = saved(home.build(), home.inputs())
    assert "_weight_norm" not in compat.load(report.out).code
    assert "folded into constants" in report.changes[-1].message


def test_an_operator_that_is_only_tried_still_raises_in_the_file(net, saved):
    home = net("try:\n    torch.linalg.inv(x[:2, :2] - 12345)\nexcept RuntimeError:\n    return -x\nreturn x")
    report = saved(home.build(), (torch.eye(4) * 99,))
    assert any("has no `try`" in each.message for each in report.limits)
    file = compat.load(report.out)
    for _ in range(4):
        file(torch.eye(4) * 99)
    with pytest.raises(RuntimeError, match="singular"):
        file(torch.full((4, 4), 12345.0))


@pytest.mark.pinned
def test_the_executors_own_rounding_is_a_limit_and_no_refusal(net, saved):
    home = net(
        "return torch.addmm(self.bias, x, self.weight) - self.bias",
        init="self.bias, self.weight = torch.full((256,), 30.0), torch.randn(1024, 256) / 100",
        inputs="(torch.rand(32, 1024),)",
    )
    model, given = home.build(), home.inputs()
    if not differs(model(*given), compat.script(model)(*given)):
        pytest.skip("this BLAS adds the bias last, as the executor does")
    [limit] = saved(model, given).limits
    assert "executor optimises" in limit.message


def test_a_change_to_a_list_that_it_is_given_is_a_limit(net, saved):
    home = net("if x.isinf().any():\n    log.append(1)\nreturn x * len(log)", signature="x, log, *unused")
    report = saved(home.build(), (torch.ones(2), [0]))
    assert [each.line for each in report.limits if "its changes to `log`" in each.message] == [16]


@pytest.mark.parametrize("route", ["auto", "trace"])
def test_a_caller_may_change_a_result_that_is_made_of_constants(route, net, saved):
    home = net("return x, torch.tensor([1.0, 2.0]), {'loss': (torch.zeros(2) + 1)[None]}")
    file = compat.load(saved(home.build(), home.inputs(), route=route).out)
    for _ in range(4):
        _, anchors, others = file(torch.ones(1))
        assert (anchors.mul_(2).tolist(), others["loss"].add_(1).tolist()) == ([2, 4], [[2, 2]])


def test_state_that_is_reset_to_a_constant_and_changed_in_place_starts_anew(net, saved):
    above = "def reset(self):\n    self.total = torch.zeros(4)"
    home = net("self.total += x.sum(0)\nreturn self.total * 1.5", "self.total = torch.zeros(4)", above=above)
    home.Net.reset = home.reset
    file = compat.load(saved(home.build(), home.inputs(), calls=[("reset", ())]).out)
    for _ in range(4):
        file.reset()
        assert file(torch.ones(2, 4)).tolist() == [3] * 4


def test_a_list_that_is_both_returned_and_kept_is_a_limit(net, saved):
    for result, count in (("{'all': self.frames}", 1), ("list(self.frames)", 0)):
        home = net(f"self.frames.append(x)\nreturn x, {result}", "self.frames = []")
        assert (
            sum("gives a copy" in each.message for each in saved(home.build(), home.inputs()).limits) == count
        )


def test_an_attribute_that_a_caller_may_set_on_an_input_is_a_limit(net, saved):
    home = net(
        "y = x * getattr(x, 'scale', 1.5)\nreturn -y if hasattr(y, 'mine') else y", signature="x, *unused"
    )
    [limit] = saved(home.build(), home.inputs()).limits
    assert "`scale` that a caller sets" in limit.message and limit.line == 15
    assert "__getattr__" not in vars(torch.Tensor)


def test_a_file_that_raises_when_the_calls_are_repeated_says_so(net, saved):
    home = net("self.seen.append(len(x))\nreturn x * len(set(self.seen))", "self.seen = []")
    messages = [each.message for each in saved(home.build(), home.inputs()).limits]
    assert "When your calls were repeated, it raised after 1 call." in messages


def test_round_gives_an_int(net, saved):
    home = net("return round(x.size(1) / 4)")
    assert repr(compat.load(saved(home.build(), home.inputs()).out)(torch.ones(1, 8))) == "2"


def test_a_branch_on_whether_gradients_are_on_is_kept(net, saved):
    home = net("return (lambda t: t)(x) * (2 if torch.is_grad_enabled() else 3)")
    file = compat.load(saved(home.build(), home.inputs()).out)
    assert file(torch.ones(1)).item() == 2
    with torch.no_grad():
        assert file(torch.ones(1)).item() == 3


def test_state_in_a_dict_is_named_with_the_dict(net, saved):
    home = net(
        "self.totals[8] = self.totals[8] + x.sum()\nreturn self.totals[8]",
        "self.totals = {8: torch.zeros(())}",
        "x, *_",
    )
    assert saved(home.build(), home.inputs()).changes[-1].message == "It keeps `totals[8]` from call to call."
