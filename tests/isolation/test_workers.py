import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import psutil
import pytest

from scriptref.catalog.wording.producers import by_directness
from scriptref.errors import InternalError
from scriptref.isolation.jobs import Lost, cpu_limit, retire
from scriptref.isolation.workers import Workers


def run(*tasks, timeout=60):
    with Workers(tuple, timeout) as workers:
        return workers.map(lambda task, _: task(), tasks, per_worker=100).results()


def spin():
    with cpu_limit(0.05):
        while True:
            pass


def test_a_job_that_doesnt_return_costs_only_itself():
    killed, hangs = lambda: os.kill(os.getpid(), signal.SIGKILL), lambda: time.sleep(600)
    assert run(
        lambda: 1, killed, lambda: os._exit(3), hangs, lambda: {}["k"], spin, lambda: 2, timeout=1
    ) == [
        1,
        Lost("killed", "the process was killed by SIGKILL"),
        Lost("crashed", "the process exited with status 3"),
        Lost("timed_out", "no answer within 1 seconds"),
        Lost("raised", "KeyError: 'k'"),
        Lost("overran", "it ran on until it was stopped"),
        2,
    ]


def test_short_limits_share_one_watcher():
    def threads_after_a_short_limit():
        with cpu_limit(0.2):
            pass
        return threading.active_count()

    first, *later = run(*[threads_after_a_short_limit] * 20)
    assert later == [first] * 19


def test_a_lane_fills_each_worker_whatever_the_kinds_of_job():
    with Workers(tuple, timeout=60) as workers:
        lane = workers.lane(per_worker=3)
        first = lane.map(lambda item, _: (item, os.getpid()), "ab")
        second = lane.map(lambda item, _: (item.upper(), os.getpid()), "cd")
        later, earlier = second.results(), first.results()
    worker = dict([*earlier, *later])
    assert list(worker) == ["a", "b", "C", "D"]
    assert worker["a"] == worker["b"] == worker["C"] != worker["D"]


def test_a_job_whose_worker_was_killed_once_is_tried_again(tmp_path):
    def killed_once():
        if not (tmp_path / "tried").exists():
            (tmp_path / "tried").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return "answer"

    assert run(killed_once) == ["answer"]


@pytest.mark.skipif(not hasattr(signal, "SIGRTMIN"), reason="every signal has a name here")
def test_a_signal_without_a_name_is_a_crash_like_another():
    number = signal.SIGRTMIN + 1
    assert run(lambda: os.kill(os.getpid(), number)) == [
        Lost("crashed", f"the process was killed by signal {number}")
    ]


def test_a_job_that_runs_out_of_time_takes_its_programs_with_it(tmp_path):
    def waits():
        program = subprocess.Popen(["sleep", "60"])
        (tmp_path / str(program.pid)).touch()
        program.wait()

    assert run(waits, timeout=1)[0].cause == "timed_out"
    started = [int(path.name) for path in tmp_path.iterdir()]
    left = [each for each in psutil.process_iter(["status"]) if each.pid in started]
    assert started and {each.info["status"] for each in left} <= {psutil.STATUS_ZOMBIE}


def test_a_retired_worker_hands_the_rest_of_its_batch_on():
    first, second, _, third = run(os.getpid, os.getpid, retire, os.getpid)
    assert first == second != third


def test_an_error_in_scriptrefs_own_code_is_no_result():
    with pytest.raises(InternalError, match="in by_directness"), Workers(tuple, 60) as workers:
        workers.map(by_directness, [None], 1).results()


def test_jobs_run_in_a_folder_that_is_removed():
    [folder] = run(Path.cwd)
    assert folder != Path.cwd() and not folder.exists()
