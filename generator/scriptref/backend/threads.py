"""Keep torch to one thread, whatever a user's code asks for.

A fork has none of the threads of a pool that was started before it, and waits for them for ever.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

_set_num_threads = torch.set_num_threads


def keep_to_one() -> None:
    if torch.get_num_threads() > 1:
        _set_num_threads(1)
    torch.set_num_threads = lambda nthreads: None


@contextmanager
def real_setter() -> Iterator[None]:
    """For compiling, so that the verdict is on torch's function and not on our stand-in."""
    current, torch.set_num_threads = torch.set_num_threads, _set_num_threads
    try:
        yield
    finally:
        torch.set_num_threads = current
