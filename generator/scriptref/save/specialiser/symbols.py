"""Numbers that depend on the inputs. They compute as Python's do, and write what they compute."""

import math
import numbers
import operator
from collections.abc import Callable
from typing import Any

import torch

from scriptref.save.specialiser.program import WHOLE_FLOAT
from scriptref.save.specialiser.tape import Tape, quoted

Number = bool | int | float
AS_TEXT = "a number that is turned into text"
_AS_TENSORS = "Compute it with torch's functions, and not with NumPy's or with text."


class Symbol:
    """`value` is the example's. `from_values` says that it was read out of a tensor.

    `counts` says that it changes from one round of a loop to the next.
    """

    def __init__(
        self, tape: Tape, code: str, value: Any, from_values: bool = False, counts: bool = False
    ) -> None:
        self.tape, self.code, self.value = tape, code, value
        self.from_values, self.counts = from_values, counts

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance(n, int)` holds. C code looks at the real class, and so has to ask."""
        return type(self.value)

    @property
    def is_open(self) -> bool:
        """False once its recording has ended, or a guard has fixed its value."""
        return self.tape.is_open and not self.tape.is_decided(f"{self.code} == {literal(self.value)}")

    def pinned(self, what: str = "") -> Any:
        """The example's value, with a guard that it is the same in the file."""
        tape = self.tape
        if not tape.is_open or tape.is_muted:
            return self.value
        if type(self.value) is bool:
            return bool(self)
        tape.ask_to_interpret()
        if self.counts and tape.loops:
            raise tape.lessons.give_up(tape.loops[-1])
        if self.from_values and type(self.value) is float:
            raise tape.refusal("Python needs the value of a float that was read out of a tensor", _AS_TENSORS)
        if self.from_values and not what:
            fixed = f"each number that {quoted(tape.line)} takes from a tensor is"
        else:
            fixed = f"{what or 'a size or number'} in {quoted(tape.line)} is {self.value},"
        message = f"takes only inputs for which {fixed} as for the example"
        # A runtime may do without the guard of a check, so that one mustn't stand for a later one.
        test = f"{self.code} == {literal(self.value)}"
        tape.require(f"({test})" if tape.is_checking else test, "decision", message)
        return self.value

    def __bool__(self) -> bool:
        test = truth(self)
        return self.tape.decide(test.code, test.value) if isinstance(test, Symbol) else test

    def __hash__(self) -> int:
        """Libraries such as einops skip their caches for what has no hash, as torch's symbols lack one."""
        tape = self.tape
        if tape.is_open and not tape.is_muted and tape.line not in tape.lessons.hashed:
            tape.unhashed = tape.line
            raise TypeError("unhashable type: a size that the inputs decide")
        return hash(self.pinned())

    def __index__(self) -> int:
        return operator.index(self.pinned())

    def __int__(self) -> int:
        return int(self.pinned())

    def __float__(self) -> float:
        return float(self.pinned())

    def __repr__(self) -> str:
        return repr(self.pinned(AS_TEXT))

    def __format__(self, spec: str) -> str:
        return format(self.pinned(), spec)

    def __deepcopy__(self, memo: object = None) -> "Symbol":
        return self

    __copy__ = __deepcopy__

    def __getattr__(self, name: str) -> Any:
        """C++ reads a symbol through its `node`."""
        if name == "node":
            return _ConstantNode(self.pinned())
        getattr(vars(self).get("value"), name)
        return getattr(self.pinned(), name)

    def __round__(self, digits: int | None = None) -> Any:
        if digits is not None:
            return round(self.pinned(), digits)
        return computed(round, "int(_aten.round(float({})))", self)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __array__(self, *arguments: Any, **keywords: Any) -> Any:
        import numpy

        return numpy.array(self.pinned(), *arguments, **keywords)

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, **keywords: Any) -> Any:
        known = _OF_NUMPY.get(function.__name__)
        if (
            known
            and method == "__call__"
            and not keywords
            and all(is_number(each) and not _is_narrow(each) for each in operands)
        ):
            return known(*map(_plain, operands))
        return getattr(function, method)(*map(pinned, operands), **keywords)


class IntSymbol(Symbol, torch.SymInt):
    """torch's own functions take its symbols wherever they take a number."""


class FloatSymbol(Symbol, torch.SymFloat):
    pass


class _ConstantNode:
    def __init__(self, value: Number) -> None:
        self.value = value

    def __getattr__(self, name: str) -> Callable[..., Any]:
        is_question = name.startswith("is_")
        holds = name in (f"is_{type(self.value).__name__}", "is_constant")
        return lambda *_: holds if is_question else self.value


def symbol(tape: Tape, code: str, value: Number, from_values: bool = False, counts: bool = False) -> Any:
    cls = {int: IntSymbol, float: FloatSymbol}.get(type(value), Symbol)
    made = cls(tape, code, value, from_values, counts)
    return made.pinned() if tape.lessons.fixes_sizes and type(value) is not float else made


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) or type(value).__name__ in ("bool", "bool_")


def _plain(value: Any) -> Any:
    """Python's number for one of NumPy's, or for an `IntEnum`."""
    if isinstance(value, Symbol) or type(value) in (bool, int, float):
        return value
    kind = int if isinstance(value, numbers.Integral) else float if isinstance(value, numbers.Real) else bool
    return kind(value)


def _is_narrow(value: Any) -> bool:
    """NumPy computes with such a number in its own precision, which TorchScript's numbers lack."""
    return type(value).__module__ == "numpy" and value.itemsize < {"f": 8, "b": 0}.get(value.dtype.kind, 4)


def example(value: Any) -> Any:
    return value.value if isinstance(value, Symbol) else _plain(value)


def pinned(value: Any) -> Any:
    return value.pinned() if isinstance(value, Symbol) else value


def is_saved_as_an_int(constant: object) -> bool:
    """torch writes a large whole float into a file with no point, so that it loads as an int."""
    return isinstance(constant, float) and 1e10 <= abs(constant) < 1e17 and constant.is_integer()


def literal(value: Any) -> str:
    """The code of a number."""
    if isinstance(value, Symbol) and value.tape.is_open:
        return value.code
    value = example(value)
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if is_saved_as_an_int(value) or repr(value) == "-0.0":
        return f"({'-' * repr(value).startswith('-')}{WHOLE_FLOAT}{int(abs(value))})"
    return f"({value!r})" if repr(value).startswith("-") else repr(value)


def computed(function: Callable[..., Any], template: str, *operands: Any) -> Any:
    """A symbol for `function` of some numbers, which `template` computes in TorchScript."""
    symbols = [each for each in operands if isinstance(each, Symbol) and each.is_open]
    if not symbols:
        return function(*map(example, operands))
    if any(map(_is_narrow, operands)):
        return function(*map(pinned, operands))
    tape = symbols[0].tape
    try:
        value = function(*map(example, operands))
    except (ArithmeticError, ValueError) as error:
        tape.failure = tape.refusal(f"the code goes on after an error that depends on its inputs: {error}")
        raise
    if type(value) not in (bool, int, float):
        return function(*map(pinned, operands))
    # The compiler has no arithmetic on bools.
    is_logic = type(value) is bool and all(type(example(each)) is bool for each in operands)
    texts = (
        f"int({literal(each)})" if type(example(each)) is bool and not is_logic else literal(each)
        for each in operands
    )
    code = tape.computed(template.format(*texts))
    if tape.handler:
        # Python raises where the compiler's code gives an infinity or NaN.
        floats = [code] * (type(value) is float) + [
            each.code for each in symbols if type(each.value) is float
        ]
        for each in floats if type(value) is not bool else ():
            tape.require(
                f"_aten.isfinite({each})",
                "decision",
                f"takes only inputs for which {quoted(tape.line)} is finite",
            )
    return symbol(
        tape, code, value, any(each.from_values for each in symbols), any(each.counts for each in symbols)
    )


def truth(value: Any) -> Symbol | bool:
    """Of a number."""
    if isinstance(value, Symbol) and type(value.value) is bool and value.tape.is_open:
        return value
    found: Symbol | bool = computed(bool, "{} != 0", value)
    return found


def negated(value: Symbol | bool) -> Any:
    return computed(operator.not_, "not {}", value)


def least(first: Any, second: Any) -> Any:
    """Of two numbers of one type. Beside NaN, Python keeps the first, and the compiler the second."""
    return computed(min, "_prim.min({1}, {0})", first, second)


def greatest(first: Any, second: Any) -> Any:
    return computed(max, "_prim.max({1}, {0})", first, second)


def as_int(value: Any) -> Any:
    return value if type(example(value)) is int else computed(int, "int({})", value)


def as_float(value: Any) -> Any:
    return value if type(example(value)) is float else computed(float, "float({})", value)


def _of_floats(function: Callable[..., Any], template: str) -> Callable[..., Any]:
    return lambda *operands: computed(function, template, *map(as_float, operands))


_SAME_IN_ATEN = (
    "sqrt exp log log10 log1p expm1 sin cos tan asin acos atan atan2 sinh "
    "cosh tanh erf fabs isnan isinf isfinite pow"
)
OF_MATH: dict[Any, Callable[..., Any]] = {
    getattr(math, name): _of_floats(
        getattr(math, name), f"_aten.{name}({'{}, {}' if name in ('atan2', 'pow') else '{}'})"
    )
    for name in _SAME_IN_ATEN.split()
}
OF_MATH[math.log] = lambda value, *base: (
    OF_MATH[math.log](value) / OF_MATH[math.log](*base)
    if base
    else computed(math.log, "_aten.log({})", as_float(value))
)
OF_MATH[math.log2] = _of_floats(math.log2, "float(_aten.log2(_aten.scalar_tensor({}, dtype=torch.float64)))")

_BINARY = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "and": "&",
    "or": "|",
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_UNARY: dict[str, tuple[Callable[[Any], Any], str]] = {
    "neg": (operator.neg, "-{}"),
    "pos": (operator.pos, "{}"),
    "invert": (operator.invert, "-1 - {}"),
    "abs": (abs, "_prim.abs({})"),
    "ceil": (math.ceil, "_aten.ceil({})"),
    "floor": (math.floor, "_aten.floor({})"),
    "trunc": (math.trunc, "int({})"),
    "sym_float": (float, "float({})"),
}


def _gives_an_int(exponent: Any) -> bool:
    """A negative power of an int is a float, and a variable of the file has one type."""
    gives = bool(example(exponent) >= 0)
    if isinstance(test := computed(operator.ge, "{} >= {}", exponent, 0), Symbol):
        message = (
            f"takes only inputs for which the power in {quoted(test.tape.line)} is {'not ' * gives}negative"
        )
        test.tape.require(f"{'not ' * (not gives)}{test.code}", "tested kind", message)
    return gives


def _binary(name: str, sign: str, is_reflected: bool = False) -> Callable[[Symbol, Any], Any]:
    function = getattr(operator, f"__{name}__")

    def method(self: Symbol, other: Any) -> Any:
        if isinstance(other, torch.Tensor) and type(self.value) is bool:
            # torch's parser takes no symbol for a bool.
            flag = torch.scalar_tensor(as_int(self), dtype=torch.bool)
            return function(other, flag) if is_reflected else function(flag, other)
        if not is_number(other):
            return NotImplemented
        first, second = (other, self) if is_reflected else (self, other)
        template = f"{{}} {sign} {{}}"
        if name == "pow":
            # The compiler gives a float for a power of ints.
            template = "float({}) ** {}" if type(example(second)) is int else "{} ** {}"
            if float not in (type(example(first)), type(example(second))) and _gives_an_int(second):
                template = "int({} ** {})"
        elif name in ("eq", "ne") and all(type(each) is FloatSymbol for each in (first, second)):
            # The compiler takes a float to equal itself, even NaN.
            template = f"{'not ' * (name == 'ne')}({{0}} <= {{1}} and {{0}} >= {{1}})"
        elif name == "truediv" and type(example(first)) is not float:
            # The compiler drops a division by 1, and so would leave an int.
            template = "float({}) / {}"
        elif name in ("floordiv", "mod") and float in (type(example(first)), type(example(second))):
            # The compiler's own versions round otherwise than Python's.
            call = "floor_divide" if name == "floordiv" else "remainder"
            template = f"float(_aten.{call}(_aten.scalar_tensor({{}}, dtype=torch.float64), {{}}))"
        return computed(function, template, first, second)

    return method


def _unary(function: Callable[[Any], Any], template: str) -> Callable[[Symbol], Any]:
    return lambda self: computed(function, template, self)


for _name, _sign in (_BINARY | {"pow": "**"}).items():
    setattr(Symbol, f"__{_name}__", _binary(_name, _sign))
    setattr(Symbol, f"__r{_name}__", _binary(_name, _sign, is_reflected=True))
for _name, _sign in _COMPARISONS.items():
    setattr(Symbol, f"__{_name}__", _binary(_name, _sign))
for _name, _how in _UNARY.items():
    setattr(Symbol, f"__{_name}__", _unary(*_how))
for _name, _function in {"sym_min": least, "sym_max": greatest}.items():
    setattr(Symbol, f"__{_name}__", _function)

_OF_NUMPY: dict[str, Callable[..., Any]] = {
    **{
        name: OF_MATH[getattr(math, name)]
        for name in ("sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tanh")
    },
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "power": operator.pow,
    "absolute": abs,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "greater": operator.gt,
    "less_equal": operator.le,
    "greater_equal": operator.ge,
    "ceil": lambda value: value if type(example(value)) is int else as_float(math.ceil(value)),
    "floor": lambda value: value if type(example(value)) is int else as_float(math.floor(value)),
}
