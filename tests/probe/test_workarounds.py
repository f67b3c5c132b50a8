import ast
import builtins

import pytest
from language_jobs import objections

from scriptref.config.rows import WorkaroundRow
from scriptref.config.tables import shipped_tables
from scriptref.isolation import host
from scriptref.probe import claims
from scriptref.probe.compiler import Compiler


def caveats(api):
    return (*api.differences, *api.conditions)


def offered(api):
    return [each for each in (api.rewrite, *(caveat.rewrite for caveat in caveats(api))) if each]


def test_a_workaround_stands_only_under_what_it_cures(catalog):
    cured = {each.inputs[0][1]: bool(each.rewrite) for each in catalog.apis["builtins.int"].differences}
    assert (cured["'1_000'"], cured["float('nan')"]) == (True, False)


def test_an_api_repeats_the_workaround_of_its_gravest_caveat(catalog):
    api = catalog.apis["torch.Tensor.view"]
    assert api.rewrite == api.differences[0].rewrite
    assert "torch.view_copy(x, dtype=torch.int32)" in api.workaround
    assert all(api.status != "supported" for api in catalog.apis.values() if api.workaround)


@pytest.mark.pinned
def test_every_shipped_workaround_is_offered(catalog):
    compiler = Compiler()
    rows = shipped_tables().on(catalog.torch_version).workarounds
    probes = {name: {each.probe for each in offered(api)} for name, api in catalog.apis.items()}
    assert len(rows) > 200
    assert [row.origin for row in rows if claims.sides(row, compiler)[1].source not in probes[row.api]] == []


def test_a_workaround_defines_or_imports_every_name_that_it_uses(catalog):
    for api in catalog.apis.values():
        for each in offered(api):
            known = {*vars(builtins), *dict(each.inputs)}
            nodes = list(ast.walk(ast.parse("\n".join([*each.imports, each.write]))))
            for node in nodes:
                match node:
                    case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                        known.add(name)
                    case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                        known.add(name)
                    case ast.alias():
                        known.add(node.asname or node.name.partition(".")[0])
            assert {node.id for node in nodes if isinstance(node, ast.Name)} <= known, each.write


@pytest.mark.pinned
def test_shipped_workarounds_hold_on_varied_inputs_and_replace_nothing_that_works(catalog):
    rows = shipped_tables().on(catalog.torch_version).workarounds
    faulty = [
        WorkaroundRow(api="a", instead_of=old, code=new, inputs={"x": "torch.ones(2, 2)"})
        for old, new in [
            ("x.tolist()", "torch.jit.annotate(List[List[float]], x.tolist())"),
            ("2.0 // x", "torch.full_like(x, 2.5) // x"),
            ("x.abs()", "abs(x)"),
        ]
    ]
    found = host.call(objections, [*rows, *faulty])
    assert {row.origin: each for row, each in zip(rows, found, strict=False) if each} == {}
    assert [getattr(each, "kind", None) or each.text for each in found[len(rows) :]] == [
        "raises",
        "wrong_value",
        "It is offered for code that works.",
    ]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("syntax.index_ellipsis", "for two dimensions"),
        ("torch.Tensor.tolist", "for each dimension"),
        ("torch.Tensor", "dtype=torch.float32"),
        ("syntax.floor_divide", "torch.result_type"),
    ],
)
def test_a_workaround_is_general_or_states_its_limit(catalog, name, said):
    assert any(said in each.write + each.note for each in offered(catalog.apis[name]))


@pytest.mark.pinned
def test_code_that_works_has_no_workaround(catalog):
    replaced = [
        each.instead_of for name in ("builtins.max", "builtins.min") for each in offered(catalog.apis[name])
    ]
    assert replaced and not any("a, b, n" in each for each in replaced)
    assert catalog.apis["torch.device"].workaround is None
