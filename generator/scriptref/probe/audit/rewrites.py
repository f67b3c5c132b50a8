"""Check a workaround on other inputs than its row's: other ranks and dtypes, negative and empty values."""

from collections.abc import Iterator

import torch
from msgspec import structs

from scriptref.catalog.records import Condition, Difference
from scriptref.config.rows import WorkaroundRow
from scriptref.probe import claims, results
from scriptref.probe.compiler import Compiled
from scriptref.probe.session import Session

_TENSORS = (
    *(
        "-({})",
        "({}) * 0",
        "({})[:0]",
        "({})[0]",
        "({})[None]",
        "({}).flatten()[0]",
        "({}).flatten()[:1] - 3",
    ),
    *("({}).double() / 10", "({}).long()", "({}).float() + 0.5", "({}).bool()"),
)
_OTHERS = {
    int: ("0", "1", "-7", "12", "40"),
    float: ("0.0", "-2.5", "0.5", "2.675", "0.1", "1700000000.5"),
    bool: ("True", "False"),
    str: ("''", "'a'", "' Ab,c '", "'café'", "'-12'"),
    list: ("[]", "({})[:1]", "({})[::-1] * 2", "[-each for each in {}]"),
    dict: ("{{}}", "dict(list(({}).items())[:1])"),
}


def objection(row: WorkaroundRow, work: Session) -> tuple[WorkaroundRow, Difference | Condition] | None:
    """Why the workaround shouldn't be offered as it stands."""
    original = claims.sides(row, work.compiler)[0]
    compiled = original.load_again(original.compile())
    if isinstance(compiled, Compiled) and not original.compare(compiled):
        return row, Condition("It is offered for code that works.", original.source)
    return _counterexample(row, work)


def _counterexample(row: WorkaroundRow, work: Session) -> tuple[WorkaroundRow, Difference] | None:
    """The row with inputs on which Python runs `instead_of`, and the workaround gives something else."""
    declared = claims.sides(row, work.compiler)[1].variables
    typed = {
        f"{name}: {shown}": value for (name, shown), value in zip(declared, row.inputs.values(), strict=True)
    }
    for inputs in _varied(typed, work):
        changed = structs.replace(row, inputs=inputs)
        original, rewritten = claims.sides(changed, work.compiler)
        try:
            values = dict(zip((name for name, _ in declared), original.arguments(), strict=True))
        except (IndexError, RuntimeError, TypeError):
            # Such as the negative of a bool tensor.
            continue
        eager = original.run()
        if eager.error or not eval(row.holds_if or "True", work.compiler.scope | values):
            continue
        compiled = rewritten.compile()
        if isinstance(compiled, Compiled) and (
            kind := results.difference(eager, script := rewritten.run(compiled))
        ):
            return changed, rewritten.difference(*results.contrasted(eager, script), kind)
    return None


def _varied(inputs: dict[str, str], work: Session) -> Iterator[dict[str, str]]:
    """One input changed at a time, and then all the tensors alike."""
    tensors = []
    for key, source in inputs.items():
        value = work.compiler.evaluate(source)
        tensors += [key] if torch.is_tensor(value) else []
        for change in _TENSORS if torch.is_tensor(value) else _OTHERS.get(type(value), ()):
            yield inputs | {key: change.format(source)}
    for change in _TENSORS if len(tensors) > 1 else ():
        yield inputs | {key: change.format(inputs[key]) for key in tensors}
