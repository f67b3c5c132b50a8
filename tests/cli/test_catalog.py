def test_a_second_run_with_an_empty_cache_gives_the_same_bytes(scriptref, generated, tmp_path):
    result = scriptref("catalog", "--out", "new/ops.json", env={"XDG_CACHE_HOME": str(tmp_path / "cache")})
    assert (result.returncode, result.stdout) == (0, "")
    assert (tmp_path / "new/ops.json").read_bytes() == generated.data


def test_without_out_the_json_goes_to_standard_output(scriptref, generated):
    assert scriptref("catalog").stdout == generated.data.decode()


def test_a_bad_configuration_gets_one_message_and_keeps_the_last_output(scriptref, tmp_path):
    (tmp_path / "ops.json").write_text("the last good one")
    (tmp_path / "scriptref.toml").write_text("colour = 'red'")
    result = scriptref("catalog", "--out", "ops.json")
    assert (result.returncode, result.stderr) == (
        2,
        "scriptref: error: scriptref.toml: unknown key `colour`\n",
    )
    assert (tmp_path / "ops.json").read_text() == "the last good one"


def test_an_unwritable_place_gets_one_message(scriptref, generated, tmp_path):
    (tmp_path / "file").write_text("")
    result = scriptref("catalog", "--out", "file/ops.json")
    assert result.returncode == 2
    assert result.stderr.startswith("scriptref: error: file/ops.json: can't be written")
    assert result.stderr.count("\n") == 1


def test_a_stale_table_is_a_finding(scriptref, tmp_path):
    (tmp_path / "scriptref.toml").write_text(
        "stdlib = false\nnamespaces = ['cmath']\n"
        "unsupported_modules = [{ name = 'cmath.pi', reason = 'No.' }]"
    )
    result = scriptref("catalog", "--out", "ops.json")
    assert result.returncode == 1
    assert "stale table: scriptref.toml: at unsupported_modules[0]: cmath.pi is listed" in result.stderr
    assert (tmp_path / "ops.json").exists()
