import pytest

from scriptref import InputError

SETTINGS = "stdlib = false\npython_path = ['.']\nnamespaces = ['mylib']\n"
LIBRARY = """
    import enum
    import os
    import time
    from typing import Optional

    import torch
    from torch import Tensor
    from torch.nn import Linear


    def scale(x: Tensor, by: Optional[float] = None) -> Tensor:
        return x if by is None else x * by


    def guarded(x):
        try:
            return x
        finally:
            pass


    @torch.jit.ignore
    def ignored(x: Tensor) -> Tensor:
        return x


    def retired(x: Tensor) -> Tensor:
        raise RuntimeError("gone")


    class Mode(enum.Enum):
        FAST = 1


    class Half:
        def __init__(self):
            self.count = 0

        def fine(self) -> int:
            return self.count

        def refused(self):
            return lambda: 0


    class Counter:
        def __init__(self, start: int):
            self.count = start

        def add(self, amount: int = 1) -> int:
            return self.count + amount


    class Sneaky(torch.nn.Module):
        def forward(self, x):
            return x + 1 if torch.jit.is_scripting() else x


    class Repeats(torch.nn.Module):
        def forward(self, x, times: int):
            return x * times


    class Crashes(torch.nn.Module):
        def __init__(self):
            os.abort()


    class Hangs(torch.nn.Module):
        def __init__(self):
            time.sleep(600)


    class Needy(torch.nn.Module):
        def __init__(self, settings):
            super().__init__()
            self.size = settings["size"]
"""


def test_a_users_namespace_is_judged_and_a_crash_or_a_hang_costs_one_entry(configured):
    catalog, _ = configured(SETTINGS + "timeout = 4", mylib=LIBRARY)
    apis = {name.removeprefix("mylib."): api for name, api in catalog.apis.items()}
    assert {name: api.status for name, api in apis.items()} == {
        "scale": "supported",
        "guarded": "unsupported",
        "ignored": "unsupported",
        "retired": "unsupported",
        "Mode": "supported",
        "Half": "unsupported",
        "Half.fine": "unsupported",
        "Half.refused": "unsupported",
        "Counter": "supported",
        "Counter.add": "supported",
        "Sneaky": "partial",
        "Repeats": "supported",
        "Crashes": "unknown",
        "Hangs": "unknown",
        "Needy": "unknown",
    }
    assert apis["scale"].signatures[0].text == "mylib.scale(x: Tensor, by: Optional[float]=None) -> Tensor"
    assert apis["Sneaky"].differences[0].kind == "wrong_value"
    assert apis["Repeats"].evidence == "run"
    assert "SIGABRT" in apis["Crashes"].reason
    assert "no answer within 4 seconds" in apis["Hangs"].reason
    assert "import mylib\n" in catalog.probe_prelude


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import missing_thing", "mylib can't be imported: ModuleNotFoundError"),
        ("", "mylib has no public names"),
        ("import os; os.abort()", "killed by SIGABRT"),
    ],
)
def test_a_namespace_that_cant_be_used_is_an_error(configured, code, words):
    with pytest.raises(InputError, match=words):
        configured(SETTINGS, mylib=code)
