import linecache
import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from scriptref.backend import compat
from scriptref.errors import InputError
from scriptref.lint import lint


def test_the_module_and_the_process_are_left_as_they_were(catalog):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm, self.drop, self.calls = nn.BatchNorm1d(4), nn.Dropout(0), 0

        def forward(self, x):
            self.calls += 1
            x += random.random() + np.random.rand()
            return self.drop(self.norm(x + torch.rand(4)))

    def state():
        tensors = {key: (id(each), each.tolist()) for key, each in net.state_dict(keep_vars=True).items()}
        generators = (torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist())
        return tensors, generators, dict(vars(net)), x.tolist(), Net.forward.__code__, net.norm.training

    net, x = Net(), torch.ones(2, 4)
    before = state()
    report = lint(net, (x,), catalog=catalog)
    assert state() == before
    assert [each.entry for each in report.findings] == [
        "modules.int-for-float",
        "libraries.random",
        "libraries.numpy",
    ]
    assert "nn.Dropout(0)" in report.findings[0].code


def test_no_class_is_spoiled_and_no_stand_in_is_left_behind(catalog):
    class Net(nn.Module):
        def forward(self, x):
            return F.interpolate(x, scale_factor=2.0).bool()

    first = lint(Net(), (torch.ones(1, 1, 2),), catalog=catalog)
    with pytest.raises(RuntimeError, match="no attribute or method 'bool'"):
        compat.script(Net())
    assert lint(Net(), [(torch.ones(1, 1, 2),)], catalog=catalog) == first


def test_a_class_of_a_notebook_is_linted(catalog, monkeypatch):
    cell = "class Net(torch.nn.Module):\n    def forward(self, x):\n        return x.bool()\n"
    monkeypatch.setitem(
        linecache.cache, "<cell 1>", (len(cell), None, cell.splitlines(keepends=True), "<cell 1>")
    )
    exec(compile(cell, "<cell 1>", "exec"), scope := {"torch": torch, "__name__": __name__})
    (finding,) = lint(scope["Net"](), (torch.ones(1),), catalog=catalog).findings
    assert (finding.file, finding.line, finding.fixable) == ("<cell 1>", 3, False)


def test_a_module_that_scripts_is_ok(catalog):
    assert lint(nn.Sequential(nn.Linear(2, 2), nn.Dropout(0.5)), (torch.ones(3, 2),), catalog=catalog).ok


def test_inputs_that_python_refuses_are_bad_input(catalog):
    with pytest.raises(InputError, match="it fails in Python"):
        lint(nn.Linear(2, 2), (torch.ones(3),), catalog=catalog)
