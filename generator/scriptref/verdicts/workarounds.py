"""Give each workaround to the caveats that it cures."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import structs

from scriptref.catalog.records import Api, Condition, Difference, Rewrite
from scriptref.probe.observations import Shortfall
from scriptref.verdicts.statuses import gravity


@dataclass(frozen=True, slots=True)
class Cure:
    """A checked rewrite, and what else its row says that it cures."""

    rewrite: Rewrite
    cures: tuple[str, ...]
    is_users: bool

    def is_for(self, code: str, argument: str | None = None, text: str = "") -> bool:
        named = {self.rewrite.instead_of, *self.cures}
        return code in named or argument in self.cures or text.startswith(self.cures)


def attached(api: Api, shortfalls: Sequence[Shortfall], offers: Sequence[Cure]) -> Api:
    """The API's own workaround is the user's, or else that of its gravest caveat that has one."""
    if api.status == "supported" or not offers:
        return api
    if not api.usable:
        return _with_own(api, offers[-1].rewrite)

    def cure(code: str, argument: str | None = None, text: str = "") -> Rewrite | None:
        return next((each.rewrite for each in reversed(offers) if each.is_for(code, argument, text)), None)

    codes = {each.probe: each.code for each in shortfalls}
    differences = tuple(structs.replace(each, rewrite=cure(each.code)) for each in api.differences)
    conditions = tuple(
        structs.replace(each, rewrite=cure(codes[each.probe], each.argument, each.text))
        for each in api.conditions
    )
    api = structs.replace(api, differences=differences, conditions=conditions)
    caveats: list[Difference | Condition] = [*differences, *conditions]
    ranked = [each.rewrite for each in reversed(offers) if each.is_users]
    ranked += [each.rewrite for each in sorted(caveats, key=gravity) if each.rewrite]
    return _with_own(api, ranked[0]) if ranked else api


def _with_own(api: Api, rewrite: Rewrite) -> Api:
    note = " ".join(filter(None, (rewrite.note, api.workaround)))
    if "\n" in rewrite.write + rewrite.instead_of:
        advice = "\n".join([f"{note} Write:", *rewrite.imports, rewrite.write])
    else:
        advice = f"Write `{rewrite.write}` for `{rewrite.instead_of}`. {note}"
    return structs.replace(api, workaround=advice.strip(), rewrite=structs.replace(rewrite, note=note))
