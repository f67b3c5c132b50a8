import errno
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from scriptref import InputError
from scriptref.render.publish import MANIFEST, intact_manifest, publish


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and not path.name.startswith(".scriptref"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def test_only_files_that_were_written_are_removed(tmp_path):
    publish(tmp_path, {"kept": b"1", "old/page": b"2", "shared/page": b"3", "edited": b"4"})
    (tmp_path / "shared/notes").write_bytes(b"mine")
    (tmp_path / "edited").write_bytes(b"mine now")
    publish(tmp_path, {"kept": b"5"})
    assert contents(tmp_path) == {"kept": b"5", "shared/notes": b"mine", "edited": b"mine now"}
    assert not (tmp_path / "old").exists()


def test_an_unchanged_file_is_not_touched(tmp_path):
    publish(tmp_path, {"a": b"1", "b": b"1"})
    before = (tmp_path / "a").stat()
    publish(tmp_path, {"a": b"1", "b": b"2"})
    assert (tmp_path / "a").stat().st_ino == before.st_ino


@pytest.mark.parametrize("obstacle", ["z/page", "z/page/inside", "z"])
def test_someone_elses_file_stops_the_build_before_anything_changes(tmp_path, obstacle):
    publish(tmp_path, {"a": b"1"})
    (tmp_path / obstacle).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / obstacle).write_bytes(b"mine")
    with pytest.raises(InputError, match=re.escape(str(tmp_path / "z"))):
        publish(tmp_path, {"a": b"2", "z/page": b"2"})
    assert contents(tmp_path) == {"a": b"1", obstacle: b"mine"}


def test_a_full_disk_leaves_the_last_output_whole(tmp_path, monkeypatch):
    manifest = publish(tmp_path, {"a": b"1", "b": b"1"})
    write = Path.write_bytes

    def fill_up(path, data):
        if data == b"too much":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(InputError, match="can't be written: No space left"):
        publish(tmp_path, {"a": b"2", "b": b"too much"})
    assert intact_manifest(tmp_path) == manifest
    assert contents(tmp_path) == {"a": b"1", "b": b"1"}


@pytest.mark.parametrize("renames", range(5))
def test_the_build_after_an_interrupted_one_cleans_up(tmp_path, monkeypatch, renames):
    publish(tmp_path, {"a": b"1", "old": b"1"})
    replace, left = Path.replace, iter(range(renames))

    def die(path, target):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", die)
        publish(tmp_path, {"a": b"2", "b": b"2", "c": b"2"})
    publish(tmp_path, {"a": b"3", "b": b"3"})
    assert contents(tmp_path) == {"a": b"3", "b": b"3"}


def test_builds_at_once_leave_one_of_their_outputs(tmp_path):
    outputs = [{f"{build}/{i}": b"page" for i in range(30)} | {"index": bytes([build])} for build in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda files: publish(tmp_path, files), outputs))
    assert contents(tmp_path) in outputs


def test_a_manifest_cannot_name_files_outside_its_folder(tmp_path):
    digests = json.loads(publish(tmp_path / "site", {"a": b"1"}))["a"]
    (tmp_path / "outside").write_bytes(b"1")
    (tmp_path / "site" / MANIFEST).write_text(json.dumps({"../outside": digests}))
    publish(tmp_path / "site", {})
    assert (tmp_path / "outside").exists()


def test_a_damaged_file_is_noticed(tmp_path):
    publish(tmp_path, {"a": b"1"})
    (tmp_path / "a").write_bytes(b"2")
    assert intact_manifest(tmp_path) is None
