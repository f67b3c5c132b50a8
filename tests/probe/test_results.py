from collections import namedtuple

import pytest
import torch
from torch import tensor

from scriptref.probe.results import Result, difference, run

NAN = float("nan")


@pytest.mark.parametrize(
    ("eager", "script", "kind"),
    [
        (3, 3.0, "different_type"),
        (True, tensor(True), "different_type"),
        ((1, 2), [1, 2], "different_type"),
        (tensor([1]), tensor([1.0]), "different_type"),
        (2**62 + 1, 2**62, "wrong_value"),
        (NAN, 3.0, "wrong_value"),
        ("1.0", "1.", "wrong_value"),
        ({1: 1, 2: 2}, {2: 2, 1: 1}, "wrong_value"),
        (tensor([1.0]), tensor(1.0), "wrong_value"),
        (tensor([2**40 + 1]), tensor([2**40]), "wrong_value"),
        (tensor([1.0, 2.0]), (tensor([1.0, 2.0]), tensor([])), "wrong_value"),
        ([1, 2], [1.0, 3], "wrong_value"),
        (tensor([1700000000.5], dtype=torch.float64), tensor([1700000000.0]).double(), "wrong_value"),
        (NAN, NAN, None),
        (0.1 + 0.2, 0.3, None),
        (tensor([NAN]), tensor([NAN]), None),
        (torch.float32, 6, None),
        (torch.Size([2]), [2], None),
        (namedtuple("Pair", "a b")(1, 2), (1, 2), None),
    ],
)
def test_how_two_values_differ(eager, script, kind):
    assert difference(Result(eager, None, ()), Result(script, None, ())) == kind


def test_errors_differ_only_when_one_side_has_none():
    fine, failed = Result(1, None, ()), Result(None, KeyError(), ())
    assert difference(fine, failed) == "raises"
    assert difference(failed, fine) == "does_not_raise"
    assert difference(failed, Result(None, RuntimeError(), ())) is None


def test_an_input_that_only_one_side_changed_is_a_wrong_value():
    assert difference(Result(1, None, [tensor(1)]), Result(1, None, [tensor(2)])) == "wrong_value"


def test_what_is_printed_is_part_of_the_result():
    eager, script = (run(print, [text]) for text in ("1.0", "1."))
    assert (difference(eager, script), str(script)) == ("wrong_value", "prints '1.\\n'")


@pytest.mark.parametrize(("error", "kind"), [(6e-5, None), (1e-2, "wrong_value"), (NAN, "wrong_value")])
def test_beside_gradients_only_the_rounding_of_large_terms_is_forgiven(error, kind):
    functions = (lambda x: x + 0, lambda x: x + tensor([0, 0, error]))
    inputs = [float("inf"), 700, 0.5]
    assert difference(*(run(each, [tensor(inputs, requires_grad=True)], True) for each in functions)) == kind


def test_gradients_are_compared_where_asked_for():
    def both(gradients):
        functions = (lambda x: x * 2, lambda x: x + x.detach())
        return [run(each, [torch.ones(2, requires_grad=True)], gradients) for each in functions]

    assert (difference(*both(False)), difference(*both(True))) == (None, "wrong_value")
