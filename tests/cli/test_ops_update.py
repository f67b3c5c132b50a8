"""`scriptref ops --update`, and the other files that `ops` writes from a file that it was given."""

import codecs
import json
import re
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scriptref.cli import main
from scriptref.cli.ops_toml import edited
from scriptref.config.targets import builtin_targets, load_target

TARGET = """\
# Reviewed by the runtime's owners.
title = 'Edge'   # as on the box
in_place = true
allowed = [
  "aten::add",  # residuals
  "aten::tanh",
]

[forbidden]
"aten::save" = "Writes."  # never

[models]
# The first customer.
old = ["aten::add"]
"""
UPDATED = TARGET.replace('  "aten::tanh",', '  "aten::erf",\n  "aten::tanh",')


@pytest.fixture
def ops(tmp_path, monkeypatch, capsys):
    """Run the command on a golden file of these models. Gives its status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    Path("edge.toml").write_bytes(TARGET.encode())

    def run(*arguments, **models):
        listed = {name: {"ops": each.split()} for name, each in models.items()}
        Path("golden.json").write_text(json.dumps({"pytorch_version": "2.7.1", "models": listed}))
        status = main(["ops", "golden.json", *arguments])
        run.out, errors = capsys.readouterr()
        return status, run.out + errors

    return run


@pytest.mark.parametrize(("mark", "newline"), [(b"", "\n"), (b"", "\r\n"), (codecs.BOM_UTF8, "\r\n")])
def test_an_update_adds_a_line_and_keeps_every_other_byte(ops, mark, newline):
    Path("edge.toml").write_bytes(mark + TARGET.replace("\n", newline).encode())
    status, text = ops("--update", "edge.toml", new="aten::add_ aten::erf")
    assert status == 0 and "Allowed (1):\n  aten::erf  used by new\n" in text
    assert Path("edge.toml").read_bytes() == mark + UPDATED.replace("\n", newline).encode()
    assert ops("--update", "edge.toml", "--record", new="aten::add_ aten::erf")[0] == 0
    added = 'new = [\n    "aten::add_",\n    "aten::erf",\n]\n'
    assert Path("edge.toml").read_bytes() == mark + (UPDATED + added).replace("\n", newline).encode()


def test_check_fails_exactly_while_an_update_would_change_the_file(ops):
    status, text = ops("--update", "edge.toml", "--check", new="aten::erf")
    assert status == 1 and "is stale" in text and "aten::erf  used by new" in text
    assert Path("edge.toml").read_text() == TARGET
    ops("--update", "edge.toml", new="aten::erf")
    assert ops("--update", "edge.toml", "--check", new="aten::erf")[0] == 0
    assert ops("--update", "edge.toml", "--check", "--record", new="aten::erf")[0] == 1


def test_the_entry_of_a_recorded_model_follows_the_model(ops):
    assert ops("--update", "edge.toml", "--check", old="aten::tanh")[0] == 1
    assert ops("--update", "edge.toml", old="aten::tanh")[0] == 0
    assert Path("edge.toml").read_text() == TARGET.replace('old = ["aten::add"]', 'old = ["aten::tanh"]')


@pytest.mark.parametrize(("operator", "why"), [("aten::save", "Writes."), ("prim::PythonOp", "A call that")])
@pytest.mark.parametrize("flags", [[], ["--check"]])
def test_what_cannot_be_allowed_stops_the_whole_update(ops, operator, why, flags):
    status, text = ops("--update", "edge.toml", *flags, new=f"aten::erf {operator}")
    assert status == 1 and f"{operator}  used by new (forbidden: {why}" in text
    assert Path("edge.toml").read_text() == TARGET


def test_a_model_that_cannot_be_listed_stops_the_whole_update(ops):
    status, text = ops("gone.pt", "--update", "edge.toml", new="aten::erf")
    assert status == 2 and "edge.toml: is unchanged" in text
    assert Path("edge.toml").read_text() == TARGET


def test_an_update_keeps_a_link_and_the_permissions(ops):
    Path("edge.toml").chmod(0o640)
    mode = Path("edge.toml").stat().st_mode
    Path("link.toml").symlink_to("edge.toml")
    ops("--update", "link.toml", new="aten::erf")
    assert (Path("edge.toml").read_text(), Path("edge.toml").stat().st_mode) == (UPDATED, mode)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--check", "--check needs --update"),
        ("--update gone.toml", "gone.toml: can't be read"),
        ("--update list.txt", "only a .toml file"),
        ("--update edge.toml --target elasticsearch", "leave out --target"),
    ],
)
def test_bad_usage_is_named(ops, arguments, words):
    status, text = ops(*arguments.split(), new="aten::erf")
    assert status == 2 and words in text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('["a::a", "a::c"]', '["a::a", "a::b", "a::c"]'),
        ('["a::c", "a::a"]', '["a::c", "a::a", "a::b"]'),
        ('[\n\t"a::a", "a::c" # why\n]', '[\n\t"a::a", "a::c", # why\n\t"a::b",\n]'),
        ('[\n  # about c\n  "a::c"\n  # "a::d"\n]', '[\n  # about c\n  "a::c",\n  # "a::d"\n  "a::b",\n]'),
    ],
)
def test_a_new_name_stays_clear_of_comments(before, after):
    assert edited(f"allowed = {before}  # end\n", ["a::b"], {}) == f"allowed = {after}  # end\n"


NAMES = st.lists(st.sampled_from([f"aten::{each}" for each in "abcdefg"]), unique=True)
GAPS = st.sampled_from(["", " ", "\n", "\n\n  ", " # after\n", "\n  # above\n  "])
MODELS = ["", "models = {}\n", "models = { a = [] }\n", "models.a = []\n", "[models]\na = []\n# end"]


@given(
    NAMES, NAMES, st.lists(GAPS, min_size=9, max_size=9), st.booleans(), st.sampled_from(MODELS), st.text()
)
def test_any_layout_keeps_its_values_and_comments(listed, new, gaps, comma, models, name):
    items = ",".join(f'{gap}"{each}"' for gap, each in zip(gaps, listed, strict=False))
    text = f"allowed = [{items}{',' * (comma and bool(listed))}{gaps[-1]}] # last\n{models}"
    after = edited(text, new, {name: new})
    old, table = tomllib.loads(text), tomllib.loads(after)
    assert sorted(table["allowed"]) == sorted({*listed, *new})
    assert [each for each in table["allowed"] if each in listed] == listed
    assert {key: sorted(each) for key, each in table["models"].items()} == old.get("models", {}) | {
        name: sorted(new)
    }
    assert re.findall("# [a-z]+", after) == re.findall("# [a-z]+", text)


@pytest.mark.parametrize("name", ["edge.toml", *builtin_targets()])
def test_a_written_target_has_every_other_key_of_the_given_one(ops, name):
    ops("--target", name, "--format", "toml", new="aten::erf")
    Path("written.toml").write_text(ops.out, encoding="utf-8")
    given, written = load_target(builtin_targets().get(name, Path(name))), load_target(Path("written.toml"))
    differing = {key for key in given.__struct_fields__ if getattr(given, key) != getattr(written, key)}
    assert differing == {"allowed", "models"} and written.allowed == ("aten::erf",)


def test_a_target_of_a_catalog_keeps_its_keys_too(ops, small_file, small_catalog):
    name, target = next(each for each in small_catalog.targets.items() if each[1].forbidden)
    ops("--catalog", str(small_file), "--target", name, "--format", "toml", new="aten::erf")
    assert tomllib.loads(ops.out)["forbidden"] == target.forbidden


@pytest.mark.parametrize("form", ["toml", "cpp"])
def test_what_the_target_forbids_is_never_written_as_allowed(ops, form):
    assert ops("--target", "edge.toml", "--format", form, new="aten::erf aten::save")[0] == 1
    assert re.findall(r'"(aten::\w+)",', ops.out.partition("[forbidden]")[0]) == ["aten::erf"]


def test_each_golden_entry_keeps_the_torch_that_listed_it(ops):
    Path("other.json").write_text('{"pytorch_version": "2.1.2", "models": {"c": {"ops": []}}}')
    ops("other.json", "--format", "json", a="aten::add", b="aten::add")
    written = json.loads(ops.out)
    assert written["pytorch_version"] == "2.7.1"
    assert [each.get("pytorch_version") for each in written["models"].values()] == [None, None, "2.1.2"]
