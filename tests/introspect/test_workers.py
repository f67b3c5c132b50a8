import os
import signal
import time

from scriptref.introspect.workers import Died, cpu_limit, retire, run_batches


def spin():
    with cpu_limit(0.05):
        while True:
            pass


def test_a_task_that_doesnt_return_costs_only_itself():
    tasks = [
        lambda: 1,
        lambda: os.kill(os.getpid(), signal.SIGKILL),
        lambda: time.sleep(600),
        lambda: {}["k"],
        spin,
        lambda: 2,
    ]
    assert run_batches([tasks, [], [lambda: 3]], timeout=2) == [
        [
            1,
            Died("the process was killed by SIGKILL", crashed=True),
            Died("no answer within 2 seconds", timed_out=True),
            Died("KeyError: 'k'"),
            Died("the process ran on until it was stopped", crashed=True),
            2,
        ],
        [],
        [3],
    ]


def test_a_retired_worker_hands_the_rest_of_its_batch_on():
    [[first, second, _, third]] = run_batches([[os.getpid, os.getpid, retire, os.getpid]], timeout=60)
    assert first == second != third
