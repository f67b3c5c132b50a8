"""The jobs that a caller hands to a host. The caller imports this module, so torch is imported late."""

from __future__ import annotations

import pickle
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scriptref.config.settings import Config
    from scriptref.config.trap_patterns import TrapPattern
    from scriptref.isolation.host import Progress
    from scriptref.probe.audit.records import Audit, AuditRequest
    from scriptref.probe.module_audit.records import ModuleAudit


def observe(request: tuple[Config, tuple[TrapPattern, ...]], progress: Progress) -> bytes:
    """An `Observed`, pickled, so that the caller can cache it as it comes."""
    from scriptref.probe.schedule import observe_all

    return pickle.dumps(observe_all(*request, progress))


def audit(request: AuditRequest, progress: Progress) -> Audit:
    from scriptref.probe.audit.search import search

    return search(request, progress)


def audit_modules(request: AuditRequest, progress: Progress) -> ModuleAudit:
    from scriptref.probe.module_audit.search import search

    return search(request, progress)
