import pytest
from msgspec import structs

from scriptref.catalog import Target
from scriptref.catalog.history.target_changes import ModelChange, OperatorChange, diff_targets

EDGE = Target(("aten::add", "aten::mul"), {"aten::save": "Writes."}, models={"m": ("aten::add",)})


def changed(old=EDGE, **keys):
    [change] = diff_targets({"edge": old}, {"edge": structs.replace(old, **keys)})
    return change


def test_order_and_what_torch_lacks_are_no_change():
    same = structs.replace(EDGE, allowed=EDGE.allowed[::-1], missing={"aten::mul": ()})
    assert diff_targets({"edge": EDGE}, {"edge": same}) == ()


def test_dropping_an_operator_breaks_and_names_the_models_that_use_it():
    change = changed(allowed=())
    assert change.breaking
    assert change.operators == (
        OperatorChange("aten::add", "allowed", "unlisted", None, ("m",)),
        OperatorChange("aten::mul", "allowed", "unlisted", None, ()),
    )
    assert change.models == (ModelChange("m", "covered", "refused", ("aten::add",), (), ()),)


def test_a_model_that_is_dropped_with_its_operator_is_still_named():
    change = changed(allowed=("aten::mul",), models={})
    assert change.operators[0].models == ("m",) and change.models[0].after == "absent"


def test_allowing_an_operator_names_the_models_that_it_lets_in():
    change = changed(structs.replace(EDGE, allowed=()), allowed=("aten::add",))
    assert not change.breaking and (change.models[0].before, change.models[0].after) == ("refused", "covered")


def test_a_model_that_outgrows_the_target_breaks():
    change = changed(models={"m": ("aten::erf",)})
    assert change.breaking and not change.operators
    assert (change.models[0].added, change.models[0].removed) == (("aten::erf",), ("aten::add",))


@pytest.mark.parametrize(
    "forbidden", [{}, {"aten::save": "Other."}, {"aten::save": "Writes.", "aten::erf": ""}]
)
def test_what_was_refused_anyway_changes_without_breaking(forbidden):
    change = changed(forbidden=forbidden)
    assert len(change.operators) == 1 and not change.breaking


@pytest.mark.parametrize(
    ("key", "loose", "strict"),
    [
        ("refuses_state_hooks", False, True),
        ("devices", (), ("cpu",)),
        ("devices", ("cpu", "cuda"), ("cpu",)),
        ("methods", (), ("encode",)),
        ("refused_bytes", ("a",), ("a", "b")),
        ("schemas", ("my::op() -> int",), ()),
        ("torch", None, "2.7"),
    ],
)
def test_a_key_breaks_only_when_it_gets_stricter(key, loose, strict):
    assert changed(structs.replace(EDGE, **{key: loose}), **{key: strict}).breaking
    assert not changed(structs.replace(EDGE, **{key: strict}), **{key: loose}).breaking


def test_other_passes_may_break_and_another_title_cannot():
    assert changed(structs.replace(EDGE, passes=("inline", "dce")), passes=("dce", "inline")).breaking
    assert not changed(title="Edge").breaking


def test_a_removed_target_comes_before_an_added_one():
    changes = diff_targets({"z": EDGE}, {"a": EDGE})
    assert [(each.name, each.kind, each.breaking) for each in changes] == [
        ("z", "removed", True),
        ("a", "added", False),
    ]
