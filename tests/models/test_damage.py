"""Seeded damage to archives: it never raises, and what passes is what a runtime would accept."""

import random
import zipfile
from contextlib import suppress
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from isolated import in_forks
from torch import nn

from scriptref import InputError
from scriptref.backend import compat
from scriptref.catalog import Target
from scriptref.models.archive.code import mask, read_source, written_calls
from scriptref.models.archive.constants import stand_ins
from scriptref.models.archive.contents import read_archive
from scriptref.models.archive.pickles import read_pickle
from scriptref.validate import check

OPCODES = [bytes([code]) for code in b"(.)N]}teus\x81\x85\x86\x87\x88RbQ"] + [
    b"K\1",
    b"q\0",
    b"h\0",
    b"ca\nb\n",
]
TOKENS = [*"()[]{},=:#\"'\\ \n", "def ", "class ", "torch.add(", "ops.a.b(", "x", "  ", '"""', "CONSTANTS.c0"]


@pytest.fixture(scope="module")
def originals(archives):
    model = nn.Sequential(nn.Linear(2, 2), nn.ReLU()).eval()
    return [
        archives.script("scripted", model),
        archives.save("traced", compat.trace(model, torch.ones(2))),
        archives.save("frozen", compat.freeze(compat.script(model))),
    ]


def damaged(data, chance):
    data = bytearray(data)
    at, length = chance.randrange(len(data) or 1), chance.choice([1, 1, 2, 8, 64])
    replacement = chance.choice([b"", chance.randbytes(length), data[at : at + length] * 2, b"\xff" * length])
    data[at : at + length] = replacement
    return bytes(data[: chance.choice([None, None, None, at])])


def with_damaged_record(archives, name, original, chance):
    records = archives.records(original)
    record = chance.choice([each for each in records if each.endswith(("py", "pkl", "version"))])
    if chance.random() < 0.3 and b"torch.linear" in b"".join(records.values()):
        swapped = chance.choice([b"torch.matmul", b"torch.absent", b"ops.my.linear", b"torch.addmm"])
        records = {
            key: data.replace(b"torch.linear", swapped) if key.endswith("py") else data
            for key, data in records.items()
        }
    elif chance.random() < 0.1:
        del records[record]
    else:
        records[record] = damaged(records[record], chance)
    return archives.from_records(name, records)


@given(chance=st.randoms(use_true_random=True))
def test_damaged_bytes_are_refused_or_leave_the_code_as_it_was(archives, originals, chance):
    for original in originals:
        path = archives.folder / "bytes.pt"
        path.write_bytes(damaged(original.read_bytes(), chance))
        try:
            sources = read_archive(path).sources
        except InputError as error:
            assert str(error).startswith(("is ", "has "))
        else:
            # A record that lost its name is left for the compiler to miss.
            texts = {source.text for source in read_archive(original).sources.values()}
            assert {source.text for source in sources.values()} <= texts


def test_a_damaged_model_that_passes_uses_only_allowed_operators(archives, originals):
    chance = random.Random(0)
    paths = [with_damaged_record(archives, f"record{n}", originals[n % 3], chance) for n in range(90)]
    allowed = {name for original in originals for name in archives.load_and_walk(original)}
    verdicts = check(paths, target=Target(tuple(allowed), {})).models
    # Damage is the file's fault, so it gets a sentence about the file and never a traceback.
    reasons = [verdict.error for verdict in verdicts if verdict.error]
    assert len(reasons) > 5 and not [each for each in reasons if "Traceback" in each or "\n" in each]
    passed = [verdict for verdict in verdicts if verdict.ok]
    assert 5 < len(passed) < 70
    # Loading a damaged model may crash, or fail on a weight, which `check` doesn't read.
    walked = in_forks([partial(archives.load_and_walk, each.path) for each in passed])
    pairs = [
        (verdict.ops, real) for verdict, real in zip(passed, walked, strict=True) if isinstance(real, tuple)
    ]
    assert len(pairs) > 5 and all(found == real for found, real in pairs)
    # Findings read the debug records, which are damaged too.
    assert not any(
        verdict.ok for verdict in check([each.path for each in passed], target=Target((), {})).models
    )


def test_a_flipped_bit_in_the_directory_or_a_debug_record_never_passes_if_torch_refuses_it(
    archives, originals
):
    data, chance = originals[1].read_bytes(), random.Random(0)
    with zipfile.ZipFile(originals[1]) as file:
        debug = next(each for each in file.infolist() if each.filename.endswith(".debug_pkl"))
        places = [*range(file.start_dir, len(data)), *range(debug.header_offset, debug.header_offset + 300)]
    passed = []
    # Every byte of the end records, and a sample of the rest.
    for at in [*range(len(data) - 98, len(data)), *chance.sample(places, 500)]:
        path = archives.folder / f"flip{at}.pt"
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :])
        with suppress(InputError):
            read_archive(path)
            passed.append(path)
    assert 50 < len(passed) < 400
    assert {archives.load_and_walk(path) for path in passed} == {archives.load_and_walk(originals[1])}


@given(st.lists(st.sampled_from(OPCODES), max_size=12))
def test_any_pickle_gives_stand_ins_or_an_input_error(opcodes):
    try:
        value = read_pickle(b"(" + b"".join(opcodes) + b"t.", "constants.pkl").value
        pickled = stand_ins(value).pickled
    except InputError:
        return
    assert len(read_pickle(pickled, "stand-ins").value) == len(value)


@given(st.lists(st.sampled_from(TOKENS), max_size=30))
def test_any_code_is_scanned_or_gives_an_input_error(tokens):
    text = "".join(tokens)
    assert len(mask(text)) == len(text)
    try:
        source = read_source("code/m.py", text)
    except InputError:
        return
    assert all(text.startswith(("torch.", "ops."), call.start) for call in written_calls(source))
