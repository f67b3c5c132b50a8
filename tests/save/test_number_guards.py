"""A file's ints are Python's or it raises, and the usual arithmetic on sizes and counters gets no guard."""

import io

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from scriptref.backend import compat
from scriptref.save.number_guards import guard_numbers
from scriptref.save.specialiser.program import SourceLine

STATE = "self.step, self.offset, self.hash, self.widths, self.seen = 0, 0, 1, [2, 3], [1]"
BOUNDED = [
    "b, c, h, w = x.size()\nreturn b * c * h * w * 4",
    "return x.shape[0] * x.shape[1] * x.size(-1) + x.numel()",
    "return (len(x) + 7) // 8 * 8 + len(x) * (len(x) - 1) // 2",
    "return int(len(x) * 0.5) + math.ceil(len(x) / 3) * 3 + int(len(x) ** 0.5)",
    "i = 0\nwhile i < n:\n    i += 2\nreturn i * 4",
    "total = 0\nfor i in range(0, len(x), 2):\n    total += i % 3\nreturn total + 1",
    "self.step += 1\nself.offset += x.size(1)\nreturn self.step * 3 + self.offset",
    "return n % 1000 * 1000003 + (n & 255) * self.widths[1]",
]
UNBOUNDED = [
    "return n + 1",
    "return len(x) * len(x) * len(x)",
    "return x.numel() * x.size(0) * x.size(0)",
    "return len(x) * 6364136223846793005",
    "return 1 << len(x)",
    "return n >> len(x)",
    "return int(float(x.sum()))",
    "return math.ceil(float(x.sum()))",
    "a = 1\nfor _ in range(len(x)):\n    a = a + a\nreturn a",
    "a = 1\nfor _ in range(len(x)):\n    if n > 0:\n        a = a + a // 100\nreturn a",
    "self.hash = self.hash * 3\nreturn self.hash",
    "self.seen.append(n)\nreturn self.seen[-1] * 2",
    "sizes = [1]\nsizes[0] = n\nreturn sizes[0] * 2",
]


def guards_in(scripted):
    return guard_numbers(scripted, lambda _: SourceLine("net.py", 1), inlines=True)


@pytest.mark.parametrize("forward", BOUNDED + UNBOUNDED)
def test_only_what_can_pass_64_bits_is_guarded(forward, net):
    scripted = compat.script(net(forward, STATE, "x, n: int").build())
    assert bool(guards_in(scripted)) == (forward in UNBOUNDED)


EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b", "len(x)"]),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*&"), inner),
        st.builds(
            "({} {} {})".format, inner, st.sampled_from(["*", "//", "%"]), st.sampled_from([7, 2**61 - 1])
        ),
        st.builds("({} {} ({} % 80))".format, inner, st.sampled_from(["<<", ">>"]), inner),
        st.builds("{}({})".format, st.sampled_from(["-", "abs"]), inner),
    ),
    max_leaves=6,
)
INTS = st.one_of(
    st.integers(-99, 99), st.integers(-(2**63), 2**63 - 1), st.sampled_from([-(2**63), 2**63 - 1])
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(EXPRESSIONS, INTS, INTS, st.sampled_from([1, 100, 2**31 - 1]))
def test_a_loaded_file_gives_pythons_int_or_raises(expression, a, b, length):
    source = f"def f(x, a: int, b: int):\n    return {expression}\n"
    scripted = compat.define(source, compat.resolver({}))
    errors, x = guards_in(scripted), torch.ones(1).expand(length)
    loaded = compat.load(io.BytesIO(scripted.save_to_buffer()))
    try:
        assert loaded(x, a, b) == eval(expression)
    except torch.jit.Error as error:
        assert any(each in str(error) for each in errors)
        assert max(abs(a), abs(b), length) > 1 or str(2**61 - 1) in expression or "% 80" in expression
