"""Rounding is forgiven, and a wrong result is not, whatever stands beside it."""

import pytest
import torch
from torch import tensor

from scriptref.backend.comparing import compare

SCORES = torch.randn(16, 16, generator=torch.Generator().manual_seed(0))
MASKS = {
    "few": torch.eye(16).bool(),
    "half": torch.ones(16, 16).triu(1).bool(),
    "most": ~torch.eye(16).bool(),
}
MASKINGS = {
    "filled": lambda x, mask: x.masked_fill(mask, -1e9),
    "infinite": lambda x, mask: x.masked_fill(mask, -torch.inf),
    "added": lambda x, mask: x + mask * -1e4,
}


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("masking", MASKINGS)
@pytest.mark.parametrize("size", [1, 0.01, 1e-9])
def test_a_mask_hides_no_wrong_result(mask, masking, size):
    right, rounded, wrong = (
        MASKINGS[masking](SCORES * size * factor, MASKS[mask]) for factor in (1, 1 + 2e-7, 1.001)
    )
    assert compare(right, rounded) is None
    assert compare(right, wrong).aspect == "value"


def test_masked_elements_that_round_differently_hide_no_wrong_result():
    right = SCORES * 0.01 + MASKS["most"] * -1e4
    rounded = torch.where(MASKS["most"], right.nextafter(tensor(0.0)), right)
    assert compare(right, rounded) is None
    assert compare(right, rounded + torch.eye(16) * 1e-5).aspect == "value"


@pytest.mark.parametrize("size", [1e-6, 1e-12, 1e-30])
def test_tiny_results_are_compared_at_their_own_size(size):
    right = SCORES * size
    assert compare(right, right * (1 + 2e-7)) is None
    assert all(compare(right, wrong) for wrong in (right * 2, -right, right * 0))


@pytest.mark.parametrize("size", [0.1, 1, 10])
def test_another_formula_for_the_same_thing_agrees(size):
    x = SCORES * size
    shifted = x - x.amax(-1, keepdim=True)
    assert compare(x.log_softmax(-1), shifted - shifted.exp().sum(-1, keepdim=True).log()) is None
    assert compare(x @ x, (x[:, :, None] * x).flip(1).sum(1)) is None


def test_a_double_that_went_through_a_float_differs():
    right = SCORES.double() / 3
    assert compare(right, right.float().double()).aspect == "value"


def test_a_differentiated_graph_may_round_more():
    assert compare(SCORES, SCORES * 1.0005)
    assert not compare(SCORES, SCORES * 1.0005, differentiated=True)
    assert compare(SCORES, SCORES * 1.01, differentiated=True)


@pytest.mark.parametrize(
    ("expected", "got", "aspect", "words"),
    [
        (tensor([1.0, 2.0]), tensor([1.0, 2.5]), "value", "differs from Python's by up to 0.5"),
        (tensor([1.0]), tensor(1.0), "shape", "has the shape [] where Python's has [1]"),
        ({"a": 1}, {}, "length", "has 0 items where Python's has 1"),
        (tensor(1.0, requires_grad=True), tensor(1.0), "requires_grad", "has no gradient, unlike Python's"),
        (tensor([1]), tensor([1.0]), "dtype", "is torch.float32 where Python's is torch.int64"),
        ((1, 2), [1, 2], "type", "is of type list where Python's is tuple"),
        ([3, "a"], [3.0, "b"], "value", "is 'b' where Python's is 'a'"),
    ],
)
def test_a_mismatch_says_what_differs(expected, got, aspect, words):
    found = compare(expected, got)
    assert (found.aspect, str(found)) == (aspect, words)


def test_an_aspect_that_is_ignored_hides_no_other():
    tracked = tensor([1.0], requires_grad=True)
    assert compare(tracked, tensor([1.0]), ["requires_grad"]) is None
    assert compare(tracked, tensor([2.0]), ["requires_grad"]).aspect == "value"
