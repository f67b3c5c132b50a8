"""A user's code fares the same with the shortcuts as with torch's own frontend."""

from textwrap import indent

import pytest

from scriptref.backend import compat
from scriptref.isolation.workers import Workers
from scriptref.probe import shortcuts
from scriptref.probe.compiler import Compiler, message_of

BAD = "[x for x in {1}]"
FORWARD = "    def forward(self, x):\n        return x\n"
NET = f"class Net(torch.nn.Module):\n{FORWARD}"
MODULES = {
    "plain": NET,
    "exported method": f"{NET}    @torch.jit.export\n    def more(self):\n        return 1\n",
    "broken export": f"{NET}    @torch.jit.export\n    def more(self):\n        return {BAD}\n",
    "broken property": f"{NET}    @property\n    def more(self):\n        return {BAD}\n",
    "raising property": f"{NET}    @property\n    def more(self):\n        raise ValueError('no')\n",
    "exported override": f"{NET}    @torch.jit.export\n    def extra_repr(self):\n        return 'a'\n",
    "exported class": f"@torch.jit.export\n{NET}",
    "export of a mixin": (
        f"class Mixin:\n    @torch.jit.export\n    def more(self):\n        return {BAD}\n"
        f"class Net(torch.nn.Module, Mixin):\n{FORWARD}"
    ),
    "export added to Module": (
        f"{NET}def more(self):\n    return {BAD}\ntorch.nn.Module.train = torch.jit.export(more)\n"
    ),
    "property added to Module": (
        f"{NET}def more(self):\n    return {BAD}\ntorch.nn.Module.more = property(more)\n"
    ),
    "export on the instance": (
        f"def more(self):\n    return {BAD}\n"
        f"{NET}    def __init__(self):\n        super().__init__()\n"
        "        self.more = torch.jit.export(more).__get__(self)\n"
    ),
    "container": "def Net():\n    return torch.nn.Sequential(torch.nn.ReLU(), torch.nn.LSTM(1, 1))\n",
}
ANNOTATIONS = [
    *("Optional[int]", "int | None", "None | int", "List[int]", "list[int]", "List", "list", "list['int']"),
    *("Tuple[int, float]", "Tuple[float, int]", "Tuple[int, ...]", "torch.dtype", "Optional[torch.device]"),
]


def outcome(source):
    try:
        scripted = compat.script(Compiler().load(source).Net())
    except Exception as error:
        return type(error).__name__, message_of(error)
    methods = map(scripted._c._get_method, scripted._c._method_names())
    return sorted(
        (each.name, [str(argument.type) for argument in each.schema.arguments[1:]]) for each in methods
    )


def both_ways(sources):
    def job(quick, _):
        if quick:
            shortcuts.take()
        return list(map(outcome, sources))

    with Workers(tuple, timeout=60) as workers:
        return workers.map(job, [False, True], per_worker=1).results()


@pytest.mark.parametrize("name", MODULES)
def test_a_module_has_the_same_methods_or_the_same_error(name):
    slow, quick = both_ways([MODULES[name]])
    assert quick == slow
    scripts = name in ("plain", "exported method", "exported override", "container")
    assert isinstance(slow[0], list) == scripts


def test_an_annotation_means_the_same_whatever_was_read_before_it():
    sources = [NET.replace("self, x", f"self, x: {each}") for each in ANNOTATIONS]
    slow, quick = both_ways(sources)
    assert quick == slow
    assert dict(zip(ANNOTATIONS, quick, strict=True))["Tuple[float, int]"] == [
        ("forward", ["Tuple[float, int]"])
    ]


def test_a_name_is_found_in_the_closure_and_then_in_the_globals():
    method = "    def forward(self, x: Kind):\n        return x\n"
    plain = f"Kind = int\nclass Net(torch.nn.Module):\n{method}"
    calling = NET.replace("return x", "return helper(x)")
    bad, good = (f"def helper(x):\n    return {result}\n" for result in (BAD, "x"))
    enclosed = f"{bad}def make():\n{indent(good + calling, '    ')}    return Net\nNet = make()\n"
    slow, quick = both_ways([plain, good + calling, enclosed, bad + calling, calling])
    assert quick == slow
    assert quick[:3] == [[("forward", [kind])] for kind in ("int", "Tensor", "Tensor")]
    assert "Set aren't supported" in quick[3][1]
    assert "undefined value helper" in quick[4][1]
