import pytest

from scriptref.catalog.lookup import resolve, suggest


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("F.gelu", "torch.nn.functional.gelu"),
        ("Tensor.view", "torch.Tensor.view"),
        ("x.view()", "torch.Tensor.view"),
        ("scores.view", "torch.Tensor.view"),
        ("nn.LSTM", "torch.nn.LSTM"),
        ("LSTM", "torch.nn.LSTM"),
        ("round", "builtins.round"),
        ("linalg.norm", "torch.linalg.norm"),
        ("lambda", "syntax.lambda"),
        ("aten::index", "aten::index"),
        ("aten::add.Tensor", "aten::add"),
        ("torch.ops.aten.add", "aten::add"),
        ("math.sum", None),
        ("F.view", None),
        ("linalg.view", None),
    ],
)
def test_names_resolve_as_users_write_them(catalog, typed, name):
    assert resolve(catalog, typed) == name


def test_a_slip_gets_near_names(catalog):
    assert suggest(catalog, "F.interpolat")[0] == "torch.nn.functional.interpolate"
    assert suggest(catalog, "aten::indx")[0] == "aten::index"
    assert suggest(catalog, "torch.zzzzqq") == ()
