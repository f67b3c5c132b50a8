import pytest

from scriptref import InputError
from scriptref.config.reading import DATA, MAX_TABLE_BYTES
from scriptref.config.settings import load_config
from scriptref.config.tables import Tables, load_tables
from scriptref.config.targets import configured_targets

ROW = '[[differences]]\napi = "math.sqrt"\n'


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("stdlib = ", "not valid TOML.*line 2"),
        ("namespace = []", "unknown key `namespace`"),
        ("timeout = 0", "at timeout: "),
        ("imports = ['os; x']", r"at imports\[0\]"),
        ("libraries = ['gone.so']", r"at libraries: there is no file .*gone\.so"),
        (ROW, r"at differences\[0\]: missing key `code`"),
        (ROW + "code = 'a'\nnotes = ''", r"at differences\[0\]: unknown key `notes`"),
        (ROW + "code = 'a +'", r"at differences\[0\]: `code` is not Python"),
        (ROW + "code = 'a'\ninputs = { a = 1 }", r"at differences\[0\]\.inputs.*Expected `str`"),
        (ROW + "code = 'a'\nsince = 2.1", r"at differences\[0\]\.since: Expected `str"),
        (ROW + "code = 'a'\nsince = '2.10'\nuntil = '2.9'", r"`since` \(2.10\) is after `until`"),
        ("builtin_targets = ['tflite']", "'tflite' is not one of coremltools, elasticsearch, onnx"),
        ("[targets.mine]\nalowed = []", r"at targets\.mine: unknown key `alowed`"),
        ("[targets.'../up']\nallowed = []", "use letters"),
        (
            "[targets.mine]\nallowed = ['add']",
            r"at targets\.mine\.allowed\[0\]: 'add' is not an operator name",
        ),
        (
            "[targets.mine]\nallowed = ['a::b']\nforbidden = { 'a::b' = 'No.' }",
            "both allowed and forbidden: a::b",
        ),
    ],
)
def test_a_bad_configuration_names_the_file_the_place_and_the_cause(tmp_path, text, words):
    (tmp_path / "scriptref.toml").write_text(f"\n{text}\n")
    with pytest.raises(InputError, match=rf"scriptref\.toml: .*{words}"):
        configured_targets(load_config(folder=tmp_path))


def test_pyproject_is_read_when_there_is_no_scriptref_toml(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[project]\nname = 'x'\n[tool.scriptref]\ntitle = 'Mine'")
    assert load_config(folder=tmp_path).settings.title == "Mine"
    (tmp_path / "scriptref.toml").write_text("title = 'First'")
    assert load_config(folder=tmp_path).settings.title == "First"


def test_an_error_in_pyproject_names_its_table(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.scriptref]\ntitel = 'Mine'")
    with pytest.raises(InputError, match=r"pyproject\.toml: at tool\.scriptref: unknown key `titel`"):
        load_config(folder=tmp_path)


def test_table_files_are_found_beside_the_configuration_and_may_have_a_bom(tmp_path):
    (tmp_path / "scriptref.toml").write_text("tables = ['more.toml']")
    (tmp_path / "more.toml").write_bytes(f"\n  {ROW}code = 'a'  \n".replace("\n", "\r\n").encode("utf-8-sig"))
    [row] = load_config(tmp_path / "scriptref.toml").tables.differences
    assert (row.api, row.origin) == ("math.sqrt", f"{tmp_path / 'more.toml'}: at differences[0]")


def test_a_row_holds_from_since_to_until(tmp_path):
    (tmp_path / "scriptref.toml").write_text(ROW + "code = 'a'\nsince = '2.9'\nuntil = '2.10'")
    tables = load_config(folder=tmp_path).tables
    assert [len(tables.on(each).differences) for each in ("2.8.1", "2.9.0", "2.10.1+cpu", "2.11.0")] == [
        0,
        1,
        1,
        0,
    ]


def test_a_file_past_the_limit_is_refused(tmp_path):
    (tmp_path / "scriptref.toml").write_bytes(b"#" * (MAX_TABLE_BYTES + 1))
    with pytest.raises(InputError, match="larger than the limit of 8 MiB"):
        load_config(folder=tmp_path)


def test_the_shipped_rows_pass_the_checks_that_a_users_must(tmp_path):
    for path in DATA.glob("*.toml"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
        assert load_tables(tmp_path / path.name) != Tables()
