import re
from functools import partial
from pathlib import Path

import pytest
import tomlkit
from isolated import in_forks

from scriptref.backend import compat
from scriptref.catalog.errors.explaining import explain
from scriptref.catalog.history.ranges import History, Snapshot
from scriptref.catalog.history.timeline import with_releases
from scriptref.catalog.records import Releases
from scriptref.config.tables import shipped_tables, tables_from
from scriptref.errors import InputError
from scriptref.probe.compiler import Compiler

ROOT = Path(__file__).parents[2]
CHAPTERS = [ROOT / "templates/pages/guide.md", *sorted((ROOT / "templates/pages/guide").glob("*.md"))]
ROW = {
    "name": "acme.sets",
    "title": "No sets",
    "cause": "There are none.",
    "fix": "Use a list.",
    "code": "def f(x):\n    return x.dim() in {2}",
    "replace": {"{2}": "[2]"},
}


def toml(**changes):
    return tomlkit.dumps({"topics": [ROW | changes]})


def test_every_shipped_topic_holds_and_is_in_one_chapter(catalog):
    rows = shipped_tables()
    assert set(catalog.topics) == {row.name for row in rows.on(catalog.torch_version).topics}
    embedded = [name for page in CHAPTERS for name in re.findall(r'topic\("(.*?)"\)', page.read_text())]
    assert sorted(embedded) == sorted({row.name for row in rows.topics})


def test_topics_say_nothing_of_this_machine_or_of_each_other(catalog):
    assert catalog.topics["libraries.random"].eager.startswith("tensor([[0.8444,")
    for name, topic in catalog.topics.items():
        assert not re.search(r'File "(?!"|example\.py|\.\.\./|<string>|code/)|0x[0-9a-f]{6}', topic.error), (
            name
        )
        for line in re.findall(r'File "example\.py".*\n(?:.*\n)*?(.*)\n *~+ <--- HERE', topic.error):
            assert line.strip() in topic.code, name


@pytest.mark.pinned
def test_the_code_between_the_topics_scripts_too():
    def scripts(code):
        program = Compiler().load(f"from typing import Final\nfrom torch import nn\n{code}")
        return bool(compat.script(program.Net() if hasattr(program, "Net") else program.f))

    blocks = [
        code for page in CHAPTERS for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.S)
    ]
    assert len(blocks) > 7
    assert dict.fromkeys(blocks, True) == dict(
        zip(blocks, in_forks([partial(scripts, code) for code in blocks]), strict=True)
    )


@pytest.mark.pinned
def test_unsupported_apis_have_plain_reasons_and_syntax_has_a_way_out(catalog):
    unsupported = {name: api for name, api in catalog.apis.items() if api.status == "unsupported"}
    assert "overrides" in unsupported["builtins.super"].explanation
    assert "called from Python" in unsupported["torch.jit.trace"].explanation
    assert "no type for bytes" in unsupported["builtins.memoryview"].explanation
    assert "first-class dimensions" in unsupported["torch.Tensor.index"].explanation
    assert "doesn't load" in unsupported["torch.Tensor.qscheme"].explanation
    assert all(api.explanation and api.workaround for api in unsupported.values() if api.kind == "syntax")
    assert sum(not api.explanation for api in unsupported.values()) < len(unsupported) / 20
    assert {name for row in shipped_tables().topics for name in row.apis} <= catalog.apis.keys()


def test_a_topic_has_the_releases_in_which_it_was_measured(catalog):
    history = History()
    for version, topics in ("2.0.0", ()), ("2.1.0", ("types.sets",)), ("2.2.0", ("types.sets",)):
        history = history.adding(Snapshot(version, {}, {}, {}, {}, frozenset(), topics=frozenset(topics)))
    topics = with_releases(catalog, history).topics
    assert (topics["types.sets"].releases, topics["control.try"].releases) == (Releases("2.1", "2.2"), None)


@pytest.mark.pinned
def test_a_users_topics_are_run_and_those_that_dont_hold_are_reported(configured):
    documented = re.search(r"```toml\n(.*?)```", (ROOT / "docs/explaining.md").read_text(), re.S)[1]
    rows = {
        "its example doesn't go wrong": toml(
            name="acme.fine", code="def f(x):\n    return {2: x}", replace={"2": "1 + 1"}
        ),
        "its stage is save, but its example doesn't compile": toml(name="acme.stage", stage="save"),
        "its rewrite doesn't compile": toml(name="acme.rewrite", replace={"{2}": "{2, 3}"}),
        "Python gives True, and its rewrite False": toml(name="acme.unequal", replace={"{2}": "[3]"}),
        "none of its patterns matches": toml(name="acme.pattern", patterns=[{"message": "Lambda"}]),
        "there is no API named torch.rellu": toml(name="acme.api", apis=["torch.rellu"]),
        "is also the name of the topic": toml(name="acme.api"),
        "NameError": toml(name="acme.nothing", model="g"),
    }
    absent = toml(name="acme.absent", needs=["no_such_package"], code="import no_such_package\nf = {2}")
    catalog, notices = configured("\n".join(["stdlib = false", documented, absent, *rows.values()]))
    assert len(notices) == len(rows)
    for words in rows:
        assert any(
            words in each.message and "at topics[" in each.message and each.fails for each in notices
        ), words
    assert (catalog.topics["acme.absent"].checked, catalog.topics["acme.absent"].outcome) == (False, "")
    assert "acme.absent" not in Snapshot.of(catalog).topics
    own = catalog.topics["acme.settings"]
    assert [match.entry for match in explain(own.error, catalog)] == ["acme.settings"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (
            {"patterns": [{"message": "(open"}]},
            "`patterns[0].message` is not a regular expression: missing )",
        ),
        (
            {"patterns": [{"code": "(?i)np"}]},
            "`patterns[0].code` has `(?`, which the search box's JavaScript lacks",
        ),
        ({"patterns": [{"message": ".*"}]}, "`patterns[0]` would match every error"),
        ({"patterns": [{"message": "a", "api": "torch.{}"}]}, "`message` has no group"),
        ({"patterns": [{"mesage": "a"}]}, "unknown key `mesage`"),
        ({"replace": {"{3}": "[3]"}}, "`replace` has '{3}', which is not in `code`"),
        ({"replace": {}}, "give either `rewrite` or `replace`"),
        ({"replace": {"{2}": "[2"}}, "`replace` is not Python"),
        ({"name": "No Sets"}, "topics[0].name"),
    ],
)
def test_a_bad_row_is_refused_with_its_place_and_its_fault(changes, cause):
    with pytest.raises(InputError, match=rf"mine\.toml: at (?=topics\[0\]).*{re.escape(cause)}"):
        tables_from({"topics": [ROW | changes]}, Path("mine.toml"))
