"""Which way a model goes, and what a runtime or an export adds to that."""

import linecache
from functools import partial

import pytest
import torch
from msgspec import structs
from torch import nn

from scriptref.backend import compat, exporting
from scriptref.models.checking import check, find_criteria
from scriptref.save import expecting, saving
from scriptref.save.trials import trials_like, trials_near
from scriptref.usercode.calls import ModelCall
from scriptref.versions import release_key

X = torch.randn(3, 4)
LIST = structs.replace(find_criteria("elasticsearch").target, calls=())
NO_RAISING = structs.replace(LIST, allowed=tuple(set(LIST.allowed) - {"prim::RaiseException"}))
needs_export = pytest.mark.skipif(
    release_key(torch.__version__) < release_key(exporting.FIRST_RELEASE), reason="needs torch.export"
)


def test_a_model_that_scripts_is_saved_as_it_is_in_eval_mode_and_left_in_training_mode(saved):
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout(0.5))
    report = saved(model, (X,))
    assert (report.route, report.changes, report.limits) == ("script", (), ())
    assert model.training and not model[1].num_batches_tracked
    assert torch.equal(compat.load(report.out)(X), model.eval()(X))


def test_a_trap_is_rewritten_though_no_trial_springs_it(net, saved):
    home = net("return x * (scale or 1.0) if x.sum() == 12345 else x", signature="x, scale: float")
    report = saved(home.build(), (X, 0.5))
    assert compat.load(report.out)(torch.tensor([12345.0]), 0.5).item() == 12345 / 2


OPTIONAL = {"above": "from typing import Optional", "signature": "x, mask: Optional[torch.Tensor] = None"}


def test_code_that_no_call_runs_stays_as_it_is_if_it_is_plain_or_never_runs_or_only_raises(net, saved):
    forward = """\
if self.training:
    x = x[x > 0]
x = torch.cat([x * torch.ones(1), torch.zeros(0)]) + torch.tensor([x.dim()]) - int(round(x.dim() / 1.1))
if x.dim() > 7:
    message = f"{x.shape[0] // 2}"
    raise ValueError(message)
if mask is not None:
    x = x.masked_fill(mask[:, None].to(x.dtype).view(-1, 1) == 0, -1e9)
return x"""
    report = saved(net(forward, **OPTIONAL).build(), (X,))
    assert (report.changes, report.limits) == ((), ())
    assert compat.load(report.out)(torch.ones(2, 1), torch.tensor([1, 0])).tolist() == [[1], [-1e9]]


def test_a_parameter_that_leads_to_a_trap_is_kept_only_with_a_call_that_passes_it(net, saved):
    model = net(
        "if mask is not None:\n    return (mask > 0) * 1 + (mask > 1) * 1\nreturn x", **OPTIONAL
    ).build()
    assert "doesn't take `mask`" in saved(model, (X,)).limits[0].message
    file = compat.load(saved(model, [(X,), (X, X)]).out)
    assert file(X, torch.tensor([2.0])).item() == 2


def test_an_exported_method_that_may_differ_and_that_no_call_runs_is_a_limit(net, saved):
    home = net("return x", above="@torch.jit.export\ndef pick(self, x, index):\n    return x[index]")
    home.Net.pick = home.pick
    assert [each.message for each in saved(home.build(), (X,)).limits] == ["No call has verified `pick`."]
    assert not saved(home.build(), (X,), calls=[("pick", (X, torch.tensor([0])))]).limits


def test_a_file_that_differs_on_other_sizes_is_not_written(net, saved, monkeypatch, tmp_path):
    home = net("return x / len(x)")
    wrong = compat.trace(home.build(), (X,))
    monkeypatch.setattr(compat, "script", lambda _: wrong)
    first = saved(home.build(), (X,), route="script").findings[0]
    assert first.message.startswith("with the sizes") and not (tmp_path / "model.pt").exists()


@pytest.mark.parametrize(
    "test", ["x.sum() == 7777", "x.min() > self.limit", "x.size(1) in (70,)", "rate >= RATE"]
)
def test_trials_go_beyond_the_numbers_that_the_code_compares_with(test, net, saved, monkeypatch):
    home = net(f"return -x if {test} else x", "self.limit = 5e4", "x, rate: int", "RATE = 44100")
    wrong = compat.define("def f(x, rate: int):\n    return x\n", compat.resolver({}))
    monkeypatch.setattr(compat, "script", lambda _: wrong)
    monkeypatch.setattr(saving, "_attempts", partial(first_attempt, saving._attempts))
    monkeypatch.setattr(saving, "BRIEF", expecting.THOROUGH)
    [finding] = saved(home.build(), (X, 8000)).findings
    assert "the result differs" in finding.message


def first_attempt(attempts, *arguments):
    return [next(attempts(*arguments))]


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int32, torch.bfloat16, torch.complex64])
@pytest.mark.parametrize("sizes", [(), (0, 2), (2, 3)])
def test_trials_can_be_made_of_any_example(dtype, sizes):
    call = ModelCall((torch.ones(sizes, dtype=dtype), [torch.ones(sizes, requires_grad=True)], 0.5))
    kinds = {what for what, _ in (*trials_like(call), *trials_near(call, [7, -1e9], 100))}
    # These are the last of their kinds.
    assert {
        "tensors of torch.int64",
        "7 everywhere",
        "half of the values zero",
        "-0.5 in place of 0.5",
    } <= kinds


@pytest.mark.pinned
def test_a_dtype_with_no_arithmetic_gets_the_trials_that_it_can(net, saved):
    assert saved(net("return x").build(), (torch.ones(2, 3, dtype=torch.uint16),)).verified > 3


def test_an_int_for_a_float_is_a_limit_only_where_it_changes_the_result(net, saved):
    scaled = saved(net("return x * gain", signature="x, gain: float").build(), (X, 0.5))
    assert not scaled.changes and "an int in place of a float" in scaled.limits[0].message
    assert not saved(net("return x.sin() * gain", signature="x, gain: float").build(), (X, 0.5)).limits


def test_a_bool_for_an_int_is_a_limit_if_the_code_tells_them_apart(net, saved):
    home = net("return x * (3 if count is True else count)", signature="x, count, *unused")
    assert ["a bool in place of" in each.message for each in saved(home.build(), (X, 2)).limits] == [True]


def test_a_parameter_for_a_tensor_is_a_limit_if_the_code_tells_them_apart(net, saved, monkeypatch):
    monkeypatch.setattr(expecting, "_MOST_TRIALS", 150)
    report = saved(net("return -x if isinstance(x, nn.Parameter) else x").build(), (X,))
    assert any("a Parameter in place of" in each.message for each in report.limits)


@needs_export
def test_an_export_fixes_the_sizes_that_are_turned_into_text(net, saved):
    report = saved(net("return -x if '1000' in str(x.shape) else x").build(), (X,), out="model.pt2")
    assert "It takes `x` only with the sizes [3, 4]." in [each.message for each in report.limits]


@needs_export
def test_an_export_lists_the_dtypes_that_a_cast_has_fixed(net, saved):
    report = saved(net("return x.float() * 2").build(), (X,), out="model.pt2")
    assert "It takes only your example's dtypes." in [each.message for each in report.limits]


@needs_export
def test_an_export_keeps_its_last_input_in_a_buffer(net, saved):
    home = net(
        "step = x - self.last\nself.last = x.clone()\nreturn step",
        "self.register_buffer('last', torch.zeros(3))",
    )
    program = torch.export.load(saved(home.build(), (torch.randn(3),), out="model.pt2").out).module()
    assert [program(torch.full((3,), each))[0].item() for each in (2.0, 5.0)] == [2, 3]


def test_a_function_is_saved(saved):
    report = saved(lambda *parts: torch.cat(parts) * len(parts), (X, X))
    assert compat.load(report.out)(X[:1], X).tolist() == (torch.cat([X[:1], X]) * 2).tolist()


def test_an_operator_that_the_target_lacks_is_replaced(net, saved):
    home = net("return torch.addmm(self.fc.bias, x, self.fc.weight)", init="self.fc = nn.Linear(4, 4)")
    report = saved(home.build(), (X,), target=LIST)
    assert "aten::addmm" in " ".join(each.message for each in report.changes)
    assert check([report.out], target=LIST).ok


def test_a_replacement_in_a_specialised_model_is_reported_at_the_models_line(net, saved):
    forward = "y = (lambda t: t)(x)\nreturn torch.addmm(self.fc.bias, y, self.fc.weight)"
    home = net(forward, init="self.fc = nn.Linear(4, 4)")
    change = saved(home.build(), (X,), target=LIST).changes[-1]
    assert "aten::addmm" in change.message and "torch.addmm" in linecache.getline(change.file, change.line)


def test_an_operator_with_no_rewrite_is_named_at_its_line(net, saved):
    report = saved(net("y = (lambda t: t)(x)\nreturn torch.lgamma(y)").build(), (X,), target=LIST)
    last = report.findings[-1]
    assert not report.ok and "aten::lgamma" in last.message and "torch.lgamma(y)" in last.code


def test_a_target_with_no_operators_for_a_guard_gets_a_file_only_when_unguarded(net, saved):
    home = net("return x + torch.from_numpy(np.ones(x.size(1), dtype=np.float32))")
    refusal = saved(home.build(), (X,), target=NO_RAISING)
    assert not refusal.ok and "--unguarded" in refusal.findings[-1].fix
    report = saved(home.build(), (X,), target=NO_RAISING, unguarded=True)
    assert report.ok, report.findings[-1]
    assert check([report.out], target=NO_RAISING).ok
    assert any("Nothing guards that" in each.message for each in report.limits)


def test_a_model_that_the_host_cannot_call_is_given_a_wrapper(net, saved):
    home = net("return {'scores': self.embed(x)}", init="self.embed = nn.Embedding(9, 4)")
    report = saved(home.build(), (torch.ones(1, 5, dtype=torch.int64),), target="elasticsearch")
    assert not report.ok and any("def forward(self" in each.fix for each in report.findings)


@needs_export
def test_an_export_has_dynamic_sizes_even_from_a_batch_of_one_and_lists_the_fixed_ones(net, saved):
    home = net("return self.fc(x).mean(1)", init="self.fc = nn.Linear(4, 4)")
    report = saved(model := home.build(), (torch.randn(1, 3, 4),), out="model.pt2")
    assert report.route == "export" and any(each.message.endswith(", 4].") for each in report.limits)
    assert torch.allclose(torch.export.load(report.out).module()(x := torch.randn(5, 9, 4)), model(x))


@needs_export
def test_an_export_raises_on_a_dtype_a_rank_or_a_size_of_one_that_the_code_decides_on(net, saved):
    home = net("return -x if x.dtype == torch.float16 or x.dim() == 5 or x.size(1) == 1 else x + 1")
    program = torch.export.load(saved(home.build(), (X,), out="model.pt2").out).module()
    assert program(torch.zeros(7, 9)).sum() == 63
    for other in (X.half(), X[:, :, None, None, None], X[:, :1]):
        with pytest.raises((RuntimeError, AssertionError)):
            program(other)


@needs_export
def test_an_export_may_ask_whether_gradients_are_on_if_that_decides_nothing(net, saved):
    home = net(
        "return -x if torch.is_grad_enabled() and self.saves_memory else x", init="self.saves_memory = False"
    )
    assert saved(home.build(), (X,), out="model.pt2").route == "export"


@needs_export
def test_an_export_lists_its_conditions_and_raises_on_an_empty_input(net, saved):
    report = saved(net("return -x if x.size(0) in (0, 777) else x").build(), (X,), out="model.pt2")
    assert "It takes only sizes for which `x.size(0) != 777`." in [each.message for each in report.limits]
    with pytest.raises(RuntimeError, match="below 1"):
        torch.export.load(report.out).module()(X[:0])


@needs_export
def test_an_export_that_would_write_to_a_transposed_argument_is_refused(net, saved):
    report = saved(net("return x.contiguous().clamp_(min=0) + x").build(), (X,), out="model.pt2")
    assert not report.ok and "slices of larger tensors" in report.findings[-1].message
