import pytest


def test_a_module_has_its_operators_scripted_and_traced(catalog):
    conv = catalog.apis["torch.nn.Conv2d"]
    [signature] = conv.signatures
    assert (conv.kind, conv.status, conv.evidence) == ("module", "supported", "run")
    assert signature.ops == ("aten::conv2d", "prim::Constant", "prim::GetAttr", "prim::ListConstruct")
    assert signature.traced_ops == (
        "aten::_convolution",
        "prim::Constant",
        "prim::GetAttr",
        "prim::ListConstruct",
    )


@pytest.mark.parametrize(
    "name", ["Transformer", "MaxPool1d", "Fold", "Unfold", "LSTMCell", "LocalResponseNorm", "Sequential"]
)
def test_these_are_supported(catalog, name):
    assert catalog.apis[f"torch.nn.{name}"].status == "supported"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("RNN", "only as a child"),
        ("LSTM", "only as a child"),
        ("ModuleList", "only as a child"),
        ("LazyLinear", "only after one eager call"),
        ("RNNCellBase", "has no `forward`"),
    ],
)
def test_conditions_are_stated(catalog, name, words):
    assert catalog.apis[f"torch.nn.{name}"].status == "partial"
    assert words in catalog.apis[f"torch.nn.{name}"].reason


@pytest.mark.parametrize(
    ("name", "message"),
    [
        pytest.param("CrossMapLRN2d", "Could not export Python function call", marks=pytest.mark.pinned),
        ("utils.weight_norm", "'WeightNorm' object has no attribute '__name__'"),
        ("utils.spectral_norm", "'SpectralNorm' object has no attribute '__name__'"),
        pytest.param(
            "utils.parametrize.register_parametrization",
            "not working with scripting",
            marks=pytest.mark.pinned,
        ),
    ],
)
def test_what_cant_be_scripted_saved_or_called_is_unsupported(catalog, name, message):
    api = catalog.apis[f"torch.nn.{name}"]
    assert api.status == "unsupported"
    assert message in api.message
    assert api.explanation
    assert api.workaround


def test_every_module_that_can_be_called_was_run(catalog):
    unrun = [
        api
        for api in catalog.apis.values()
        if api.kind == "module" and api.status != "unsupported" and api.evidence != "run"
    ]
    assert [api.signatures for api in unrun if "has no `forward`" not in str(api.reason)] == []
