"""An inspection is used again exactly when torch would be given the same code and the same question."""

from collections import OrderedDict

import pytest
import torch
from msgspec.structs import replace
from torch import nn

from scriptref import cache
from scriptref.backend import compat
from scriptref.catalog import Target
from scriptref.isolation import host
from scriptref.validate import check

TARGET = Target(("aten::linear", "prim::GetAttr"), {}, devices=("cpu",), refused_bytes=("evil",))


class NeededTorch(Exception):
    pass


@pytest.fixture(scope="module")
def records(archives):
    model = nn.Sequential(OrderedDict(linear=nn.Linear(2, 2), head=nn.ReLU()))
    path = archives.save("first", compat.trace(model, torch.ones(2)))
    assert check([path], target=TARGET).models[0].unrecognised == ("aten::relu",)
    return archives.records(path)


@pytest.fixture
def again(archives, records, monkeypatch):
    """Judge the model with some bytes replaced, where no host can start."""

    def refuse(*_):
        raise NeededTorch

    def judge(ending="", old=b"", new=b"", target=TARGET, **settings):
        changed = {
            name: it.replace(old, new) if name.endswith(ending) else it for name, it in records.items()
        }
        assert changed != records or not old
        return check([archives.from_records("again", changed)], target=target, **settings).models[0]

    monkeypatch.setattr(host, "call", refuse)
    return judge


def test_other_weights_a_longer_list_and_another_release_need_no_torch(again, records):
    assert again("data/0", records["data/0"], bytes(16)).findings[0].places[0].module == "head"
    assert again(target=replace(TARGET, allowed=(*TARGET.allowed, "aten::relu")), torch="2.0").ok


def test_devices_bytes_and_damage_are_judged_each_time(again, records):
    assert again("data.pkl", b"\3\0\0\0cpu", b"\3\0\0\0mps").findings[-1].kind == "device"
    assert again("data/0", records["data/0"], b"evil" * 4).findings[-1].kind == "refused_bytes"
    assert "is damaged" in again("data.pkl", records["data.pkl"], records["data.pkl"][:-9]).error


@pytest.mark.parametrize(
    "change",
    [
        {"ending": ".py", "old": b"torch.relu", "new": b"torch.tanh"},
        {"ending": "constants.pkl", "old": b").", "new": b"K\1\x85."},
        {"ending": "version", "old": b"3", "new": b"4"},
        {"ending": "data.pkl", "old": b"head", "new": b"tail"},
        {"target": replace(TARGET, allowed=("prim::GetAttr",))},
        {"target": replace(TARGET, reads="forward")},
        {"target": replace(TARGET, passes=("inline", "dce"))},
        {"target": replace(TARGET, schemas=("my::op(Tensor x) -> Tensor",))},
        {"imports": ["json"]},
    ],
)
def test_what_the_inspection_depends_on_needs_torch_again(again, change):
    with pytest.raises(NeededTorch):
        again(**change)


def test_another_installation_of_torch_needs_it_again(again, monkeypatch):
    monkeypatch.setattr(cache, "installation", lambda *_: ["elsewhere"])
    with pytest.raises(NeededTorch):
        again()
