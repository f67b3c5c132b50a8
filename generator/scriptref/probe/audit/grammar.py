"""Cases for the language: each form of `data/audit`, with each operand that Python takes in its holes."""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from string import Template as Text

from msgspec import Struct, field, structs

from scriptref.catalog.records import Api
from scriptref.config.reading import DATA, convert, read_toml
from scriptref.config.rows import Definitions, DifferenceRow
from scriptref.probe.audit.records import Case
from scriptref.probe.compiler import Compiler
from scriptref.probe.snippets import Snippet

MAX_VALUE_CHOICES = 5
"""For one choice of operands."""


class Operand(Struct, frozen=True, forbid_unknown_fields=True):
    code: str = "$v"
    type: str = ""
    values: tuple[str, ...] = ()


class OperandTable(Struct, frozen=True, forbid_unknown_fields=True):
    inputs: dict[str, str]
    operands: dict[str, Operand]
    groups: dict[str, tuple[str, ...]]


class FormCode(Definitions, frozen=True):
    code: str = ""


class Template(Struct, frozen=True, forbid_unknown_fields=True):
    """A hole takes the operands of a group, those that match some patterns, or named pieces of code."""

    api: str
    forms: dict[str, str | FormCode]
    holes: dict[str, str | tuple[str, ...] | dict[str, str]] = field(default_factory=dict)
    excepted: tuple[str, ...] = field(default=(), name="except")


class _TemplateFile(Struct, frozen=True, forbid_unknown_fields=True):
    templates: tuple[Template, ...]


@dataclass(frozen=True, slots=True)
class Family:
    """One form of one API, whose holes are still to be filled."""

    api: str
    name: str
    form: FormCode
    template: Template


@cache
def _vocabulary() -> OperandTable:
    path = DATA / "audit" / "operands.toml"
    return convert(read_toml(path), OperandTable, path, "")


def templates() -> Iterator[Template]:
    for path in (DATA / "audit" / f"{name}.toml" for name in ("expressions", "statements", "nested")):
        yield from convert(read_toml(path), _TemplateFile, path, "").templates


def families(apis: Mapping[str, Api]) -> Iterator[Family]:
    for template in templates():
        for api, (name, form) in itertools.product(_subjects(template, apis), template.forms.items()):
            yield Family(api, name, FormCode(code=form) if isinstance(form, str) else form, template)


def _subjects(template: Template, apis: Mapping[str, Api]) -> list[str]:
    if "*" not in template.api:
        return [template.api] if template.api in apis else []
    namespace, _, pattern = template.api.rpartition(".")
    members = {name.rpartition(".")[2]: name for name, api in apis.items() if api.namespace == namespace}
    return [
        name
        for attribute, name in members.items()
        if fnmatchcase(attribute, pattern)
        and attribute not in template.excepted
        and apis[name].kind != "property"
    ]


def cases(family: Family, compiler: Compiler) -> Iterator[Case]:
    """Those that run in Python."""
    for choice in _choices(repr(family.form), family.template, {}):
        label = " ".join([family.name, *(name for name, _ in choice.values())])
        for row in _rows(family, {hole: operand for hole, (_, operand) in choice.items()}):
            try:
                error = Snippet.of(row, compiler).run().error
            except Exception:
                # It is a definition that Python refuses.
                break
            if not error:
                yield Case(row, label)


def _choices(
    text: str, template: Template, chosen: dict[str, tuple[str, Operand]]
) -> Iterator[dict[str, tuple[str, Operand]]]:
    """Each way to fill the holes in `text`, and then those in the code that fills them."""
    hole = next(
        (name for name in template.holes if name not in chosen and re.search(rf"\${name}\b", text)), None
    )
    if hole is None:
        yield chosen
        return
    for name, operand in _operands(template.holes[hole]).items():
        yield from _choices(f"{text} {operand.code}", template, chosen | {hole: (name, operand)})


def _operands(hole: str | Collection[str] | dict[str, str]) -> dict[str, Operand]:
    if isinstance(hole, dict):
        return {name: Operand(code) for name, code in hole.items()}
    known = _vocabulary()
    patterns = known.groups[hole] if isinstance(hole, str) else hole
    return {
        name: operand
        for name, operand in known.operands.items()
        if any(fnmatchcase(name, pattern) for pattern in patterns)
    }


def _rows(family: Family, operands: Mapping[str, Operand]) -> Iterator[DifferenceRow]:
    pieces = {hole: each.code.replace("$v", hole) for hole, each in operands.items()}
    pieces = {hole: Text(code).safe_substitute(pieces) for hole, code in pieces.items()}
    pieces["name"] = family.api.rpartition(".")[2]
    form = family.form
    filled = {
        key: Text(value).substitute(pieces)
        for key, value in structs.asdict(form).items()
        if key != "defaults"
    }
    defaults = {key: Text(value).substitute(pieces) for key, value in form.defaults.items()}
    used = set(re.findall(r"(?<![\w.'\\])\w+", filled["code"]))
    fixed = {name: value for name, value in _vocabulary().inputs.items() if name in used}
    varying = {
        f"{hole}: {each.type}" if each.type else hole: each.values
        for hole, each in operands.items()
        if each.values
    }
    # The first values are the most ordinary, so combinations of early ones come first.
    places = sorted(itertools.product(*(range(len(each)) for each in varying.values())), key=sum)
    for chosen in places[:MAX_VALUE_CHOICES]:
        inputs = {key: values[place] for (key, values), place in zip(varying.items(), chosen, strict=True)}
        yield DifferenceRow(
            api=family.api,
            code=filled["code"],
            setup=filled["setup"],
            init=filled["init"],
            members=filled["members"],
            inputs=fixed | inputs,
            defaults=defaults,
        )
