import pytest

DOCS = "https://docs.pytorch.org/docs/2.10"


@pytest.mark.parametrize(
    ("name", "link"),
    [
        ("torch.nn.Conv2d", f"{DOCS}/generated/torch.nn.Conv2d.html#torch.nn.Conv2d"),
        (
            "torch.nn.Flatten",
            f"{DOCS}/generated/torch.nn.modules.flatten.Flatten.html#torch.nn.modules.flatten.Flatten",
        ),
        ("builtins.round", "https://docs.python.org/3/library/functions.html#round"),
        ("str.split", "https://docs.python.org/3/library/stdtypes.html#str.split"),
        ("torch.Tensor.exp2", None),
        ("str.__add__", None),
        ("syntax.lambda", None),
    ],
)
def test_a_link_leads_to_an_anchor_that_exists_or_is_left_out(catalog, name, link):
    assert catalog.apis[name].eager_docs == link
