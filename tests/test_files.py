import os
from concurrent.futures import ThreadPoolExecutor

from scriptref.files import write_file


def test_an_equal_file_is_left_alone_and_no_scratch_file_remains(tmp_path):
    write_file(tmp_path / "a", b"1")
    before = (tmp_path / "a").stat()
    write_file(tmp_path / "a", b"1")
    assert (tmp_path / "a").stat().st_ino == before.st_ino
    write_file(tmp_path / "a", b"2")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("a", b"2")]


def test_a_link_and_a_pipe_are_written_through(tmp_path):
    (tmp_path / "link").symlink_to("real")
    write_file(tmp_path / "link", b"1")
    assert (tmp_path / "real").read_bytes() == b"1"
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        pool.submit(write_file, tmp_path / "pipe", b"2")
        assert (tmp_path / "pipe").read_bytes() == b"2"
    assert (tmp_path / "pipe").is_fifo()
