import pytest

from scriptref.backend import compat
from scriptref.script.schemas import parse_schema
from scriptref.script.types import parse_type


@pytest.mark.parametrize(
    ("in_schema", "shown"),
    [
        ("Tensor?[]", "List[Optional[Tensor]]"),
        ("Dict(str, (int, Scalar))", "Dict[str, Tuple[int, Number]]"),
        ("Future(t)", "torch.jit.Future[t]"),
        ("Device?", "Optional[torch.device]"),
        ("ScalarType", "torch.dtype"),
    ],
)
def test_both_spellings_are_one_type(in_schema, shown):
    parsed = parse_type(in_schema)
    assert parsed == parse_type(shown)
    assert (parsed.in_schema, str(parsed)) == (in_schema, shown)


def test_a_list_that_broadcasts_shows_that_it_takes_one_number():
    assert str(parse_type("SymInt[2]?")) == "Optional[int | List[int]]"
    assert parse_type("int | List[int]").unsized() == parse_type("int[]") == parse_type("int[](a!)")


def test_every_installed_argument_has_a_type_that_reads_back():
    types = {each.type for schema in compat.all_schemas() for each in parse_schema(str(schema)).arguments}
    assert len(types) > 60
    assert [each for each in types if parse_type(each.in_schema) != each] == []
