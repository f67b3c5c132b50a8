import pytest

from scriptref.backend import compat
from scriptref.script.schemas import Argument, parse_schema
from scriptref.script.types import parse_type


def test_every_installed_schema_reads_as_torch_reads_it():
    for schema in compat.all_schemas():
        parsed = parse_schema(str(schema))
        assert (parsed.name, parsed.overload) == (schema.name, schema.overload_name)
        expected = [(each.name, each.has_default_value(), each.kwarg_only) for each in schema.arguments]
        assert [(a.name, a.default is not None, a.keyword_only) for a in parsed.arguments] == expected, schema
    assert len(compat.schemas_of("aten::add")) > 5


def test_commas_and_brackets_in_a_default_stay_in_it():
    parsed = parse_schema('my::op(str sep=", (", *, Dict(str, t)? d=None, ...) -> (Tensor(a!) out, int)')
    assert parsed.arguments == (
        Argument("sep", parse_type("str"), '", ("', False),
        Argument("d", parse_type("Optional[Dict[str, t]]"), "None", True),
    )
    assert (parsed.variadic, parsed.returns) == (True, (parse_type("Tensor"), parse_type("int")))


def test_respellings_are_equal():
    old = parse_schema("aten::f(Tensor(a) self, int[2] stride=1, int? dtype=None) -> Tensor(a)")
    new = parse_schema(
        "aten::f(Tensor(b -> *) self, SymInt[2] stride=[1, 1], ScalarType? dtype=None) -> Tensor(b)"
    )
    assert old == new


def test_other_text_is_refused():
    with pytest.raises(ValueError, match="not an operator schema"):
        parse_schema("add")
