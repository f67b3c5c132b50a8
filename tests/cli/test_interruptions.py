"""Signals, full disks and closed streams."""

import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from scriptref import __version__, cli, pipeline
from scriptref.catalog import load

COMMAND = [sys.executable, "-m", "scriptref"]
SETTINGS = "stdlib = false\npython_path = ['.']\nnamespaces = ['lib']\n"
WAITS = """
import os, pathlib, time, torch
HERE = pathlib.Path(__file__).parent
# A probe may not open a file for writing, and an import may.
WAITING = open(HERE / "waiting", "a")

def wait():
    print(os.getpid(), file=WAITING, flush=True)
    while not (HERE / "go").exists():
        time.sleep(0.02)
"""


@pytest.fixture
def start(tmp_path):
    """Start `scriptref catalog` on a library, and return once that calls `wait`."""
    (tmp_path / "tmp").mkdir()
    (tmp_path / "waiting").touch()

    def run(library, settings=""):
        (tmp_path / "lib.py").write_text(WAITS + library)
        (tmp_path / "scriptref.toml").write_text(SETTINGS + settings)
        process = psutil.Popen(
            [*COMMAND, "catalog", "--out", "ops.json"],
            cwd=tmp_path,
            env=os.environ | {"TMPDIR": str(tmp_path / "tmp")},
            stderr=subprocess.PIPE,
            text=True,
            # A shell has a job in the background ignore Ctrl-C, and its children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        while process.poll() is None and not (tmp_path / "waiting").read_text():
            time.sleep(0.02)
        return process

    return run


def ends(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    for _ in range(500):
        if not any(map(is_alive, processes)):
            return True
        time.sleep(0.02)
    return False


WAITING_MODULE = (
    "class Slow(torch.nn.ReLU):\n    def __init__(self):\n        super().__init__()\n        wait()\n"
)


@pytest.mark.parametrize(
    ("library", "number", "status"),
    [
        ("wait()", signal.SIGTERM, 143),
        (WAITING_MODULE, signal.SIGINT, 130),
        (WAITING_MODULE, signal.SIGHUP, 129),
        (WAITING_MODULE, signal.SIGKILL, -9),
    ],
    ids=["importing", "probing", "hung-up", "killed"],
)
def test_a_stopped_run_is_quiet_and_leaves_no_process_or_folder(start, tmp_path, library, number, status):
    process = start(library)
    children = process.children(recursive=True)
    process.send_signal(number)
    assert (process.communicate(timeout=60)[1], process.returncode) == ("", status)
    assert children and ends(children)
    assert list((tmp_path / "tmp").iterdir()) == []


def test_a_program_that_an_import_starts_ends_with_the_run(start, tmp_path):
    process = start("import subprocess\nsubprocess.Popen(['sleep', '600'])\nwait()\nONE = 1")
    children = process.children(recursive=True)
    (tmp_path / "go").touch()
    assert (process.wait(timeout=60), len(children)) == (0, 2)
    assert ends(children)


def test_a_crash_is_noticed_while_a_forked_process_lives_on(start, tmp_path):
    process = start("if not os.fork():\n    wait()\n    os._exit(0)\nos._exit(3)", "timeout = 600")
    try:
        message = "scriptref: error: the process that runs torch exited with status 3 while importing lib\n"
        assert (process.communicate(timeout=60)[1], process.returncode) == (message, 2)
    finally:
        (tmp_path / "go").touch()


def test_a_fault_of_our_own_is_not_taken_for_a_finding(monkeypatch, capsys):
    monkeypatch.setattr(pipeline, "generate", lambda *_: {}["key"])
    assert cli.main(["catalog"]) == 2
    assert "a fault in scriptref itself" in capsys.readouterr().err


def test_an_import_that_blocks_is_named(start):
    process = start("wait()", "timeout = 0.5")
    message = "scriptref: error: importing lib didn't finish within 1 seconds\n"
    assert (process.communicate(timeout=60)[1], process.returncode) == (message, 2)


def test_a_job_that_is_suspended_for_longer_than_the_timeout_gives_the_right_verdict(start, tmp_path):
    process = start(WAITING_MODULE, "timeout = 3")
    family = [process, *process.children(recursive=True)]
    for each in family:
        with suppress(psutil.NoSuchProcess):
            each.suspend()
    time.sleep(4)
    for each in family:
        with suppress(psutil.NoSuchProcess):
            each.resume()
    time.sleep(0.5)
    assert psutil.Process(int((tmp_path / "waiting").read_text())) in family, "the worker was given up on"
    (tmp_path / "go").touch()
    assert process.communicate(timeout=60)[1] == ""
    assert load(tmp_path / "ops.json").apis["lib.Slow"].status == "supported"


def limit_files(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def run(tmp_path, *arguments, env=None, **settings):
    # Under a limit on a file's size, Python would leave its bytecode cut short.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | (env or {})
    command = [*COMMAND, *map(str, arguments)]
    result = subprocess.run(
        command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True, **settings
    )
    return result.returncode, result.stderr


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_half_a_catalog_is_never_a_success(generated, tmp_path, unbuffered):
    with (tmp_path / "ops.json").open("w") as file:
        ended = run(
            tmp_path,
            "catalog",
            env={"PYTHONUNBUFFERED": unbuffered},
            stdout=file,
            preexec_fn=limit_files(2**20),
        )
    assert ended == (2, "scriptref: error: standard output can't be written: File too large\n")


@pytest.mark.parametrize("arguments", [("diff", "2.4", "2.5"), ("--version",), ("show", "--help")])
def test_a_full_or_closed_standard_output_is_named(tmp_path, arguments):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        ended = run(tmp_path, *arguments, stdout=full)
    assert ended == (2, "scriptref: error: standard output can't be written: No space left on device\n")
    closed = run(tmp_path, *arguments, preexec_fn=lambda: os.close(1))
    assert closed == (2, "scriptref: error: standard output is closed\n")


@pytest.mark.parametrize("command", ["catalog", "build"])
def test_a_temporary_folder_that_takes_no_more_is_named(tmp_path, small_file, command):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "waiting").touch()
    (tmp_path / "scriptref.toml").write_text("stdlib = false")
    arguments = ["--catalog", small_file] * (command == "build")
    # A catalog that another test has cached would need no temporary folder.
    env = {"TMPDIR": str(tmp_path / "tmp"), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    status, message = run(tmp_path, command, *arguments, env=env, preexec_fn=limit_files(4096))
    assert (status, message.count("\n")) == (2, 1)
    assert message.startswith(f"scriptref: error: {tmp_path / 'tmp'}: the temporary folder ")
    assert list((tmp_path / "tmp").iterdir()) == []


@pytest.mark.parametrize("command", ["catalog", "build"])
def test_links_that_lead_in_a_circle_are_named(generated, tmp_path, command):
    (tmp_path / "out").symlink_to("out")
    message = "scriptref: error: out: can't be written: Too many levels of symbolic links\n"
    assert run(tmp_path, command, "--out", "out") == (2, message)


def test_a_build_clears_what_a_killed_one_left(scriptref, small_file, tmp_path):
    scriptref("build", "--catalog", small_file)
    (tmp_path / "site/.scriptref-staging").mkdir()
    (tmp_path / "site/.scriptref-lock").touch()
    assert scriptref("build", "--catalog", small_file).returncode == 0
    assert [path.name for path in (tmp_path / "site").glob(".scriptref*")] == [".scriptref-files.json"]


def test_a_template_in_a_linked_folder_is_watched(scriptref, small_file, tmp_path):
    for name in ("ours", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "ours/pages").symlink_to("../elsewhere")
    (tmp_path / "ours/circle").symlink_to(".")
    (tmp_path / "scriptref.toml").write_text("templates = ['ours']")
    for word in ("Before", "After"):
        page = f'{{% extends "!pages/apis.md" %}}{{% block footer %}}\n\n{word}wards{{% endblock %}}'
        (tmp_path / "elsewhere/apis.md").write_text(page)
        scriptref("build", "--catalog", small_file)
        assert f"{word}wards" in (tmp_path / "site/apis.html").read_text()


def test_the_version_is_printed(scriptref):
    assert scriptref("--version").stdout == f"scriptref {__version__}\n"
