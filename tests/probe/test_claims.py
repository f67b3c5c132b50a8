import pytest

from scriptref.config.tables import shipped_tables
from scriptref.probe.compiler import Compiler
from scriptref.probe.snippets import Snippet


@pytest.mark.pinned
@pytest.mark.parametrize(
    ("name", "kind", "eager", "script"),
    [
        ("torch.Tensor.view", "wrong_value", "1065353216", "tensor([1., 0., 3.])"),
        ("torch.Tensor.view", "raises", "1073741824", "shape '[3]' is invalid for input of size 2"),
        ("torch.Tensor.split", "different_type", "(tensor([1.]), ", "[tensor([1.]), "),
        ("torch.tensor", "raises", "tensor([1., 0., 3.])", "Cannot input a tensor of dimension other than 0"),
        ("torch.nn.functional.embedding_bag", "wrong_value", "0.6000", "[3., 4.]"),
        ("builtins.round", "different_type", "4", "4.0"),
        ("builtins.len", "wrong_value", "4", "5"),
        ("builtins.max", "different_type", "3", "3.0"),
        ("builtins.str", "wrong_value", "'1.0'", "'1.'"),
        ("builtins.int", "raises", "1000", "invalid literal"),
        ("builtins.sum", "wrong_value", "tensor([4., 6.])", "tensor(10.)"),
        ("math.floor", "raises", "100000000000000000000", "Cannot convert float"),
        ("math.sqrt", "does_not_raise", "math domain error", "nan"),
        ("math.log", "does_not_raise", "math domain error", "-inf"),
        ("math.exp", "does_not_raise", "OverflowError", "inf"),
        ("str.format", "wrong_value", "'3.14'", "'{:.2f}'"),
        ("str.format", "wrong_value", "'2 7'", "'{1} {0}'"),
        ("str.__mod__", "raises", "'loss 0.25'", "The specifier %. is not supported"),
        ("str.__getitem__", "raises", "'é'", "UnicodeDecodeError"),
        ("str.upper", "wrong_value", "'CAFÉ'", "'CAFé'"),
        ("str.isalpha", "wrong_value", "True", "False"),
        ("str.count", "kills_process", "", "ran on until it was stopped"),
        ("dict.keys", "different_type", "dict_keys(", "['a', 'b']"),
        ("dict.__iter__", "does_not_raise", "changed size during iteration", "4"),
        ("list.remove", "raises", "[5, 6]", "list index out of range"),
        ("syntax.floor_divide", "wrong_value", "9.0", "10.0"),
        ("syntax.divide", "does_not_raise", "ZeroDivisionError", "inf"),
        ("syntax.modulo", "kills_process", "ZeroDivisionError", "SIGFPE"),
    ],
)
def test_a_difference_is_published_with_what_each_side_gave(catalog, name, kind, eager, script):
    api = catalog.apis[name]
    assert (api.status, api.evidence) == ("partial", "run")
    assert [
        each
        for each in api.differences
        if each.kind == kind and eager in each.eager and script in each.script
    ]


@pytest.mark.pinned
def test_every_shipped_row_still_shows_its_difference(catalog):
    rows = [row for row in shipped_tables().on(catalog.torch_version).differences if not row.intended]
    compiler = Compiler()
    shown = {
        (name, each.probe, each.inputs) for name, api in catalog.apis.items() for each in api.differences
    }
    snippets = [Snippet.of(row, compiler) for row in rows]
    assert [
        each.row.origin for each in snippets if (each.row.api, each.source, each.inputs) not in shown
    ] == []


def test_an_intended_difference_is_not_published(catalog):
    assert catalog.apis["torch.jit.is_scripting"].status == "supported"


@pytest.mark.parametrize(
    ("name", "operator"),
    [
        ("index_integer", "aten::select"),
        ("index_slice", "aten::slice"),
        ("index_ellipsis", "aten::select"),
        ("index_mask", "aten::index"),
        ("index_advanced", "aten::index"),
        ("indexed_assignment", "aten::index_put_"),
        ("unpacking", "prim::ListUnpack"),
        ("comparison", "aten::lt"),
        ("in", "aten::__contains__"),
        ("for", "prim::Loop"),
        ("list_comprehension", "aten::append"),
        ("with", "prim::Enter"),
        ("f_string", "aten::format"),
    ],
)
def test_syntax_says_what_it_lowers_to(catalog, name, operator):
    assert catalog.apis[f"syntax.{name}"].kind == "syntax"
    assert f"syntax.{name}" in catalog.operators[operator].apis


@pytest.mark.parametrize("name", ["lambda", "try", "star_args", "generator", "set"])
def test_these_forms_dont_compile(catalog, name):
    assert catalog.apis[f"syntax.{name}"].status == "unsupported"


def test_a_probe_whose_definitions_raise_does_so_each_time():
    compiler = Compiler()
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            compiler.load("LIMIT = 1 / 0\ndef f():\n    return LIMIT\n")
