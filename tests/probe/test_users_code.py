import textwrap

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
    assert "didn't finish within 4 seconds" in apis["Hangs"].reason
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


AWKWARD = """
    import pathlib
    import torch

    torch.set_num_threads(2)
    WARM = torch.ones(600, 600).exp() @ torch.ones(600, 600)
    __all__ = ["Computes", "Reshaped", "Wiper", "Wipes", "Wipes_lazily", "absent", "count", "pick", "proxy"]


    class _Proxy:
        def __call__(self): ...

        def __getattr__(self, name):
            raise RuntimeError("outside a request")


    proxy = _Proxy()


    def __getattr__(name):
        if name == "Wipes_lazily":
            Wipes()
        raise ImportError("needs scipy") if name == "absent" else AttributeError(name)


    class Computes(torch.nn.ReLU):
        def __init__(self):
            super().__init__()
            self.table = torch.ones(600, 600).exp() @ torch.ones(600, 600)


    class Reshaped(torch.nn.ReLU):
        def __init__(self, table):
            super().__init__()
            self.table = table


    class Wipes(torch.nn.ReLU):
        def __init__(self):
            pathlib.Path(__file__).unlink()


    class Wiper:
        def __init__(self):
            pathlib.Path(__file__).unlink()

        def size(self) -> int:
            return 0


    def count(n: int) -> int:
        return n


    def pick(x):
        return x
"""
AWKWARD_ROWS = """
exclude = ["mylib.Wipes*", "mylib.Wiper"]
samples = [{ parameters = ["table"], values = ["torch.ones(4).reshape(2, 2)"] }]
forms = [{ api = "mylib.pick", code = "x[9]", inputs = { x = "torch.ones(2)" } }]

[[differences]]
api = "mylib.count"
code = "sum(items)"
inputs = { items = "[1] * 3_000_000" }
"""


def test_awkward_code_and_rows_get_the_right_verdicts(configured, tmp_path):
    catalog, notices = configured(SETTINGS + AWKWARD_ROWS, mylib=AWKWARD)
    assert {name.removeprefix("mylib."): api.status for name, api in catalog.apis.items()} == {
        "Computes": "supported",
        "Reshaped": "supported",
        "absent": "unknown",
        "count": "supported",
        "pick": "supported",
        "proxy": "unknown",
    }
    assert "ImportError: needs scipy" in catalog.apis["mylib.absent"].reason
    assert (tmp_path / "mylib.py").exists()
    [broken] = (each.message for each in notices if "forms[0]" in each.message)
    assert "can't be used: in Python it raises IndexError" in broken
    assert [each.text for each in catalog.apis["mylib.pick"].signatures] == [
        "mylib.pick(x: Tensor) -> Tensor"
    ]


@pytest.mark.pinned
def test_a_hang_is_worded_apart_from_a_crash(catalog):
    [hang] = (each for each in catalog.apis["str.count"].differences if each.kind == "kills_process")
    [crash] = (each for each in catalog.apis["syntax.modulo"].differences if each.kind == "kills_process")
    assert (hang.label, crash.label) == ("never finishes", "kills the process")


def test_spawned_workers_give_the_same_bytes_as_forked_ones(scriptref, tmp_path, new_cache):
    library = textwrap.dedent(LIBRARY).partition("class Crashes")[0]
    (tmp_path / "mylib.py").write_text(library)
    (tmp_path / "scriptref.toml").write_text(SETTINGS + "exclude = ['mylib.Half*']")
    forked, spawned = (
        scriptref(
            "catalog", env={"SCRIPTREF_START_METHOD": method, "XDG_CACHE_HOME": new_cache(tmp_path / method)}
        )
        for method in ("fork", "spawn")
    )
    assert '"mylib.Counter.add"' in forked.stdout
    assert (spawned.stdout, spawned.stderr) == (forked.stdout, forked.stderr)


def test_a_type_comment_at_the_end_of_a_body_counts(configured):
    library = """
        def late(x, n):
            return x + n
            # type: (Tensor, int) -> Tensor


        def leftover(x):
            # type: (Tensor) -> Tensor
            return x + 1
            # # type: (Tensor, int) -> Tensor
    """
    catalog, _ = configured(SETTINGS, mylib=library)
    assert [each.type for each in catalog.apis["mylib.late"].signatures[0].parameters] == ["Tensor", "int"]
    assert catalog.apis["mylib.leftover"].status == "unsupported"


@pytest.mark.pinned
def test_the_operators_of_an_entry_include_what_it_forks(configured):
    library = """
        import torch


        def inner(x):
            return x.tanh()


        def outer(x):
            if x.dim() > 1:
                x = torch.jit.wait(torch.jit.fork(inner, x))
            return x.neg()


        def twice(x):
            return torch.jit.wait(torch.jit.fork(outer, x))


        class Forks(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.act = torch.nn.Mish()

            def forward(self, x):
                return torch.jit.wait(torch.jit.fork(self.act, x))
    """
    catalog, _ = configured(SETTINGS, mylib=library)
    assert {"aten::neg", "aten::tanh"} <= set(catalog.apis["mylib.twice"].signatures[0].ops)
    assert "aten::mish" in catalog.apis["mylib.Forks"].signatures[0].ops


@pytest.mark.pinned
def test_a_function_that_is_already_scripted_has_no_gap(configured):
    library = """
        import torch


        @torch.jit.script
        def ready(x, by: int, *, shift: float):
            return x * by + shift
    """
    api = configured(SETTINGS, mylib=library)[0].apis["mylib.ready"]
    assert (api.status, api.rejected_arguments) == ("supported", ())
    assert [each.kind for each in api.signatures[0].parameters] == [
        "positional",
        "positional",
        "keyword_only",
    ]
