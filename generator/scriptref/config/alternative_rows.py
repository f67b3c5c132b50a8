"""The row of a way to do without an operator."""

from typing import Annotated

from msgspec import Meta

from scriptref.catalog.records import Alternative
from scriptref.config.rows import CodeRow, Text, check_python

OperatorName = Annotated[str, Meta(pattern=r"^\w+::\w+$")]


class AlternativeRow(CodeRow, frozen=True, kw_only=True):
    """`instead_of` maps operators to code that makes them, and `code` gives the same result without them.

    Each of `cases` replaces some `inputs` for one more comparison. With `scripted`, it is scripting and not
    tracing that makes the operators. `finite` and `out_of_place` are limits, which the note then states.

    `ops` and `scripted_ops` hold every operator of `code` on any release, traced and scripted, so that
    `check` can offer the row without torch. A row that has no `ops` is measured, and lives in its catalog.
    """

    instead_of: Annotated[dict[OperatorName, Text], Meta(min_length=1)]
    note: str = ""
    cases: tuple[dict[str, str], ...] = ()
    scripted: bool = False
    finite: bool = False
    out_of_place: bool = False
    ops: tuple[OperatorName, ...] | None = None
    scripted_ops: tuple[OperatorName, ...] | None = None

    def check(self) -> None:
        super().check()
        if self.init or self.members:
            raise ValueError("`code` is a function's here; give a layer as one of `inputs`")
        for operator, code in self.instead_of.items():
            check_python(f"instead_of.{operator}", code)
        for index, case in enumerate(self.cases):
            for name, value in case.items():
                if name not in self.inputs:
                    raise ValueError(f"`cases[{index}]` has {name!r}, which is not a key of `inputs`")
                check_python(f"cases[{index}].{name}", value, "eval")
        if self.ops is None and self.scripted_ops is not None:
            raise ValueError("`scripted_ops` needs `ops`")

    def stated(self, operator: str) -> Alternative:
        """What the row says about one of its operators."""
        notes = [self.note.strip()]
        if self.finite:
            notes.append("It may differ where an input is infinite or NaN.")
        if self.out_of_place and operator.endswith("_"):
            notes.append("It leaves its input unchanged, so use the result.")
        return Alternative(
            self.instead_of[operator].strip(),
            self.code.strip(),
            self.ops or (),
            note=" ".join(filter(None, notes)),
            scripted_ops=self.scripted_ops,
        )
