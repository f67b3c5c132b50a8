import pytest
from msgspec import structs

from scriptref import InputError
from scriptref.render.selection import Selection


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        ({"namespace": ["torch"], "status": ["partial", "unknown"]}, ["torch.mystery", "torch.zeros"]),
        ({"kind": ["module"], "target": ["tiny"]}, ["torch.nn.Conv2d", "torch.nn.GELU"]),
        ({"weight": ["trap"]}, ["torch.Tensor.view"]),
        ({"match": ["*.g*"]}, ["torch.nn.functional.gelu"]),
        ({"release": ["2.0"]}, ["torch.add", "torch.Tensor.view", "torch.zeros"]),
    ],
)
def test_apis_are_filtered(reference, filters, names):
    assert [entry.name for entry in Selection(**filters).apis(reference)] == names


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        ({"namespace": ["prim"]}, ["prim::If"]),
        ({"namespace": ["torch.ops.prim"]}, ["prim::If"]),
        ({"target": ["tiny"], "match": ["aten::z*", "aten::s*"]}, ["aten::zeros"]),
        ({"release": ["2.0"]}, ["aten::qr"]),
    ],
)
def test_operators_are_filtered(reference, filters, names):
    assert [entry.name for entry in Selection(**filters).operators(reference)] == names


@pytest.mark.parametrize("option", ["namespace", "status", "weight", "kind", "target", "release"])
def test_a_value_that_nothing_could_match_is_an_error(reference, option):
    with pytest.raises(InputError, match=f"option {option}: 'nope' is not one of: "):
        Selection(**{option: ["nope"]}).apis(reference)


def test_a_release_keeps_a_librarys_own_apis_which_no_release_measured(small_catalog, reference_of):
    own = structs.replace(small_catalog.apis["torch.nn.GELU"], namespace="lib")
    reference = reference_of(structs.replace(small_catalog, apis=small_catalog.apis | {"lib.Gate": own}))
    assert [entry.name for entry in Selection(release=["2.0"], kind=["module"]).apis(reference)] == [
        "lib.Gate"
    ]
