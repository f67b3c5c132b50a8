import pytest


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("torch.zeros", ["requires_grad"]),
        ("torch.full", ["requires_grad"]),
        ("torch.ones_like", ["requires_grad"]),
        ("torch.Tensor.new_zeros", ["requires_grad"]),
        ("torch.fft.fftfreq", ["requires_grad"]),
        ("torch.Tensor.view", ["dtype"]),
        ("torch.nonzero", ["as_tuple"]),
        ("torch.topk", ["out"]),
        ("torch.split", ["split_size_or_sections", "tensor"]),
        ("builtins.round", ["ndigits", "number"]),
        ("builtins.sorted", ["key", "reverse"]),
        ("builtins.max", ["default", "key"]),
        ("builtins.print", ["end", "file", "flush", "sep"]),
        ("str.split", ["maxsplit", "sep"]),
        ("list.sort", ["key"]),
        ("torch.sigmoid", []),
        ("torch.div", []),
        ("torch.Tensor.amax", []),
    ],
)
def test_rejected_arguments(catalog, name, arguments):
    assert list(catalog.apis[name].rejected_arguments) == arguments


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("torch.zeros", "TorchScript rejects the argument requires_grad."),
        ("torch.nn.functional.adaptive_max_pool3d", "`return_indices` must be a constant."),
        ("torch.unique", "`return_counts` must be a constant."),
        ("builtins.getattr", "The name must be a constant."),
        ("torch.Tensor.norm", "`dim` compiles only together with `p`."),
        pytest.param("torch.broadcast_shapes", "`*shapes` takes at most 2 values.", marks=pytest.mark.pinned),
        ("str.split", "The keyword `sep` is rejected. Pass it by position."),
        ("dict.setdefault", "Argument 2 has no default"),
        ("dict.update", "Takes a dict, not keywords."),
    ],
)
def test_a_condition_makes_an_api_partial(catalog, name, words):
    assert catalog.apis[name].status == "partial"
    assert words in catalog.apis[name].reason


def test_no_signature_takes_a_rejected_argument(catalog):
    for name, api in catalog.apis.items():
        keywords = {
            p.name
            for each in api.signatures
            for p in each.parameters
            if p.kind in ("positional", "keyword_only")
        }
        assert not keywords & set(api.rejected_arguments), name
