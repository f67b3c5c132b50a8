import pytest

from scriptref.catalog.history.ranges import load_history
from scriptref.catalog.wording.producers import by_directness, producer_table, spelled


@pytest.mark.parametrize(
    ("operator", "first"),
    [
        ("aten::index", "x[idx]"),
        ("aten::slice", "x[i:j]"),
        ("aten::reciprocal", "1 / x"),
        ("aten::split", "torch.split"),
        ("aten::append", "list.append"),
        ("aten::hardswish_", "torch.nn.functional.hardswish"),
        ("aten::linalg_vector_norm", "torch.linalg.vector_norm"),
        ("aten::im2col", "torch.nn.functional.unfold"),
        ("aten::upsample_bicubic2d", 'F.interpolate(mode="bicubic")'),
        ("prim::RaiseException", "raise"),
    ],
)
def test_the_likeliest_source_is_first(operator, first):
    assert spelled(operator, by_directness(operator, load_history().producers[operator])[0]) == first


def test_a_catalog_does_not_change_the_order(catalog):
    known = {name for names in load_history().producers.values() for name in names}
    for name, operator in catalog.operators.items():
        apis = known.intersection(operator.apis)
        assert by_directness(name, apis, catalog) == by_directness(name, sorted(apis, reverse=True))


@pytest.mark.pinned
def test_the_table_names_only_what_was_seen_to_produce_the_operator(catalog):
    table = producer_table()
    named = {(operator, api) for operator, apis in table.likeliest.items() for api in apis}
    assert {pair for pair in named if pair[1] not in catalog.operators[pair[0]].apis} == set()
    assert table.syntax.keys() <= catalog.apis.keys()
