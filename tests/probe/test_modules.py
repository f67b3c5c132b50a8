import pytest
from msgspec import structs

from scriptref.config.settings import load_config
from scriptref.isolation import host
from scriptref.probe import requests
from scriptref.probe.audit.records import AuditRequest


def test_a_module_has_its_operators_scripted_and_traced(catalog):
    conv = catalog.apis["torch.nn.Conv2d"]
    signature = conv.signatures[0]
    assert (conv.kind, conv.status, conv.evidence) == ("module", "supported", "run")
    assert signature.ops == ("aten::conv2d", "prim::Constant", "prim::GetAttr", "prim::ListConstruct")
    assert signature.traced_ops == (
        "aten::_convolution",
        "prim::Constant",
        "prim::GetAttr",
        "prim::ListConstruct",
    )


@pytest.mark.parametrize("name", ["MaxPool1d", "Fold", "Unfold", "LSTMCell", "Linear"])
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
    excuses = ("has no `forward`", "is an abstract class")
    assert [api.constructor for api in unrun if not any(each in str(api.reason) for each in excuses)] == []


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("Dropout", "`p` must be a float"),
        ("TransformerEncoderLayer", "`dropout` must be a float"),
        ("AdaptiveAvgPool2d", "output_size=(None, 2)"),
        ("LSTM", "flatten_parameters()"),
    ],
)
def test_an_ordinary_use_that_fails_is_a_limit(catalog, name, words):
    api = catalog.apis[f"torch.nn.{name}"]
    [condition] = (each for each in api.conditions if words in each.text)
    assert (api.status, condition.weight) == ("partial", "limit")
    assert condition.message and (condition.rewrite or "must be a float" in condition.text)


@pytest.mark.pinned
@pytest.mark.parametrize(
    ("name", "operator"),
    [
        ("MultiheadAttention", "aten::unflatten"),
        ("MultiheadAttention", "aten::_native_multi_head_attention"),
        ("Conv2d", "aten::_convolution_mode"),
        ("ReLU", "aten::relu_"),
        ("LSTM", "aten::_pack_padded_sequence"),
    ],
)
def test_each_form_has_the_operators_that_tracing_it_needs(catalog, name, operator):
    assert any(operator in (each.traced_ops or ()) for each in catalog.apis[f"torch.nn.{name}"].signatures)
    assert f"torch.nn.{name}" in catalog.operators[operator].apis


@pytest.mark.parametrize("name", ["ModuleList", "ModuleDict", "Sequential", "ParameterList"])
def test_a_container_has_no_operators_of_what_it_holds(catalog, name):
    signatures = catalog.apis[f"torch.nn.{name}"].signatures
    assert signatures
    assert not {"aten::tanh", "aten::relu", "aten::linear", "aten::mul"} & {
        op for each in signatures for op in each.ops
    }


@pytest.mark.pinned
def test_a_constructor_is_shown(catalog):
    assert (
        catalog.apis["torch.nn.Dropout"].constructor
        == "torch.nn.Dropout(p: float = 0.5, inplace: bool = False)"
    )
    assert catalog.apis["torch.nn.LSTM"].constructor.startswith(
        "torch.nn.LSTM(input_size: int, hidden_size: int,"
    )
    assert "= relu, " in catalog.apis["torch.nn.Transformer"].constructor


@pytest.mark.pinned
def test_an_entry_says_when_what_it_saves_needs_a_newer_release(catalog):
    upsample = catalog.apis["torch.nn.Upsample"]
    assert (upsample.releases.first, upsample.loads_on.first) == ("2.0", "2.12")
    assert catalog.apis["torch.nn.Linear"].loads_on is None


@pytest.mark.pinned
def test_the_audit_finds_the_failing_constructors_again_and_then_nothing(catalog, tmp_path):
    def audit(apis):
        return host.call(requests.audit_modules, AuditRequest(load_config(folder=tmp_path), apis))

    apis = {name: catalog.apis[name] for name in ("torch.nn.Dropout", "torch.nn.AdaptiveAvgPool2d")}
    bare = {
        name: structs.replace(api, conditions=(), signatures=api.signatures[:1]) for name, api in apis.items()
    }
    assert [row.init.removeprefix("self.child = torch.nn.") for row in audit(bare).rows] == [
        "Dropout(p=0)",
        "Dropout(inplace=True)",
        "AdaptiveAvgPool2d(output_size=(None, 2))",
    ]
    clean = audit(apis)
    assert (clean.rows, clean.lost, clean.modules) == ((), (), 2)
