"""Hand a request to a host. The caller imports this, and so torch comes only in the job's body."""

from collections.abc import Callable

from scriptref.isolation import host
from scriptref.lint.requests import LintAnswer, LintRequest


def answer_in_host(make_request: Callable[[], LintRequest], on_step: Callable[[str], object]) -> LintAnswer:
    """The request is made while the host imports torch."""
    return host.call(_answer, host.Later(make_request), on_step=on_step)


def _answer(request: LintRequest, progress: host.Progress) -> LintAnswer:
    from scriptref.lint.host import answer

    return answer(request)
