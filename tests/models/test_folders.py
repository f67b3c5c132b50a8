"""A folder stands for the saved models under it."""

from pathlib import Path

from scriptref.models.given import read_models


def test_models_are_found_by_name_or_by_content_and_hidden_ones_are_not(archives, tmp_path):
    model = archives.from_body("model", "return x").read_bytes()
    files = {"b.pt": model, "a/deep/model.bin": model, "a/broken.PTL": b"", ".venv/site.pth": b"import x"}
    for name, data in (files | {"README.md": b"Ours.", "config.json": b"{}"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    found = [Path(each.path).relative_to(tmp_path).as_posix() for each in read_models([tmp_path])]
    assert found == ["b.pt", "a/broken.PTL", "a/deep/model.bin"]


def test_a_folder_without_models_is_an_error_that_says_what_to_do(tmp_path):
    assert "no saved model in it (.pt," in str(read_models([tmp_path])[0].content)
    (tmp_path / "config.json").write_text("{}")
    assert "as a model_id in a reference-models file" in str(read_models([tmp_path])[0].content)


def test_a_truncated_model_of_any_name_is_reported(archives, tmp_path):
    (tmp_path / "half.bin").write_bytes(archives.from_body("model", "return x").read_bytes()[:200])
    (tmp_path / "notes.zip").write_bytes(b"PK\x03\x04" + bytes(26) + b"notes.txt")
    (found,) = read_models([tmp_path])
    assert "half.bin" in str(found.content)
