"""Inspections kept by what the compiler was given, so that a retrained model is judged without torch."""

import hashlib
import sys

import msgspec

from scriptref import cache
from scriptref.catalog.fit import refused
from scriptref.models.archive.contents import Archive
from scriptref.models.inspection import Inspection, Question


class InspectionCache:
    """The answers to one question. An edit of the allowlist keeps them, unless it asks for new sites."""

    def __init__(self, question: Question) -> None:
        self._allowed = question.allowed
        self._folds = "fold_attributes" in question.reading.passes
        restricted = sorted(question.restricted)
        torch = cache.installation(["torch"], sys.path)
        self._key = cache.key(
            msgspec.structs.replace(question, allowed=None, restricted=frozenset()), restricted, torch
        )

    def read(self, archive: Archive) -> Inspection | None:
        data = self._entry(archive).read()
        if not data:
            return None
        found = msgspec.msgpack.decode(data, type=Inspection)
        wanted = () if self._allowed is None else refused(found.judged_ops, self._allowed)
        return found if all(name in found.as_read.sites for name in wanted) else None

    def write(self, archive: Archive, inspection: Inspection) -> None:
        """A failure may be the machine's doing, so it is not kept."""
        if not inspection.failure and not inspection.as_read.failure:
            self._entry(archive).write(msgspec.msgpack.encode(inspection))

    def _entry(self, archive: Archive) -> cache.CacheEntry:
        # The stub is every byte that torch sees. The other two say which class is the top, and where each is.
        parts = [self._key, archive.top_class, archive.modules, archive.stub_records()]
        parts += [archive.tensors, archive.settings if self._folds else {}]
        name = hashlib.sha256(ascii(parts).encode()).hexdigest()
        # A folder keeps only its newest entries, and a repository may have hundreds of models.
        return cache.entry(f"inspections/{name[:2]}", name[2:32])
