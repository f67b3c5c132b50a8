"""Cases for Python's own functions, operators and syntax: every signature, on edge values."""

import ast
import itertools
import math
import random
from collections.abc import Iterator

from scriptref.catalog.records import Api, Signature
from scriptref.config.rows import DifferenceRow
from scriptref.probe.calls import Call
from scriptref.probe.names import Subject
from scriptref.probe.types import declared_type
from scriptref.script.types import Type, parse_type

MAX_CASES = 250
"""For one form of a call. Past this, a seeded sample of the combinations."""

_NAN, _INF = "float('nan')", "float('inf')"
_STRINGS = (
    *("abc", "a", "", "aBC", "ABC", "aaaa", "aa", "a-b c", "it's 1st", "_a1", ",", "a,b,,c"),
    *(" ", "  a  b ", "a\tb\n\nc\r\n", "a\x1cb\x0c", "12", "-12", "+5", "1_000", " 7 ", "1e3", "0x1f", "nan"),
    *("café", "É", "ß", "²", "\xa0a"),
)
_VALUES: dict[str, tuple[str, ...]] = {
    "int": ("3", "1", "0", "2", "-1", "-7", "6", "25", "255", "-200", "2**62", "-(2**62)"),
    "float": (
        "3.6",
        "1.0",
        "0.0",
        "-0.0",
        "0.1",
        "2.5",
        "-1.0",
        "-2.5",
        "1e-7",
        "1e20",
        "1e308",
        _NAN,
        _INF,
        f"-{_INF}",
    ),
    "bool": ("True", "False"),
    "complex": (
        "2 + 3j",
        "1j",
        "0j",
        "-1 + 0j",
        "1 + 0j",
        "-2.5 - 0.5j",
        "1e308 + 0j",
        f"complex({_NAN}, 1)",
        f"complex({_INF}, 0)",
    ),
    "str": tuple(map(repr, _STRINGS)),
    "Tensor": (
        *(
            "torch.tensor([1.5, -2.0])",
            "torch.tensor(2.5)",
            "torch.tensor([3])",
            "torch.tensor(0)",
            "torch.zeros(0)",
        ),
        *("torch.tensor([[1.0, 0.0], [3.0, 4.0]])", "torch.tensor([1, 0])", "torch.tensor([True, False])"),
        *("torch.ones(2, 1, 2)", f"torch.tensor({_NAN})"),
    ),
}
_VALUES["Any"] = (*_VALUES["int"][:2], *_VALUES["float"][:2], "'a'")


def cases(name: str, api: Api, subject: Subject | None) -> Iterator[DifferenceRow]:
    # A module's probe has no function to vary.
    for signature in (each for each in api.signatures if "def f(" in each.probe):
        for setup, variables, code in _forms(signature, subject):
            options = [_values(parse_type(annotation)) for _, annotation in variables]
            keys = [f"{variable}: {annotation}" for variable, annotation in variables]
            for values in _combinations(options, random.Random(code)):
                yield DifferenceRow(
                    api=name, code=code, inputs=dict(zip(keys, values, strict=True)), setup=setup
                )


def _forms(signature: Signature, subject: Subject | None) -> Iterator[tuple[str, list[tuple[str, str]], str]]:
    """The definitions, variables and code of a probe, with each number of its optional arguments."""
    setup, _, definition = signature.probe.rpartition("def f(")
    function = ast.parse(f"def f({definition}").body[0]
    assert isinstance(function, ast.FunctionDef)
    if function.args.defaults:
        return
    variables = [
        (each.arg, ast.unparse(each.annotation or ast.Name("Tensor"))) for each in function.args.args
    ]
    call = subject and Call(subject, signature.parameters, variables[0][1] if subject.receiver else None)
    if not call or call.probe() != signature.probe:
        code = "\n".join(map(ast.unparse, function.body))
        yield setup.strip(), variables, code.removeprefix("return ")
        return
    for count in range(len(call.required), len(call.parameters) + 1):
        shorter = call.taking(call.parameters[:count])
        code = shorter.expression()
        # Python changes a list or a dict in place, and returns nothing unless it has something to tell.
        if call.subject.namespace in ("list", "dict") and signature.returns in ("None", "List[T]"):
            code = code if call.subject.attribute in ("copy", "values") else f"{code}\nreturn x"
        elif call.subject.namespace in ("list", "dict"):
            code = f"{code}, x" if call.subject.attribute.startswith(("pop", "set")) else code
        yield "", [(name, declared_type(shown)) for name, shown in shorter.variables()], code


def _values(wanted: Type) -> tuple[str, ...]:
    if element := wanted.element:
        items = _values(element)
        lists = (items[:3], items[:1], (), (*items[:2], *items[:2]), items[2:8], items[-3:][::-1])
        return tuple(f"[{', '.join(each)}]" for each in lists) if items else ()
    if wanted.name == "Optional":
        return ("None", *_values(wanted.required))
    if wanted.name == "Dict":
        keys, values = map(_values, wanted.inner)
        pairs = [f"{key}: {value}" for key, value in zip(keys, values, strict=False)]
        return tuple(f"{{{', '.join(each)}}}" for each in (pairs[:3], pairs[:1], [])) if pairs else ()
    return _VALUES.get(wanted.name, ())


def _combinations(options: list[tuple[str, ...]], seeded: random.Random) -> list[tuple[str, ...]]:
    if math.prod(map(len, options)) <= 4 * MAX_CASES and len(options) <= 2:
        return list(itertools.product(*options))
    drawn = (tuple(seeded.choice(each) for each in options) for _ in range(MAX_CASES if all(options) else 0))
    return list(dict.fromkeys(drawn))
