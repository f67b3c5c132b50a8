import pytest

from scriptref.catalog.fit import Fit, target_fit
from scriptref.catalog.records import Api, Signature


def fit(*forms, status="supported"):
    signatures = tuple(Signature("f()", (), "None", tuple(ops), "", traced) for ops, traced in forms)
    return target_fit(Api("function", status, "why", signatures), "target", {"a", "b"})


def test_an_api_fits_only_if_every_signature_does():
    assert fit(("a", None), ("ab", None)).scripted == Fit("fits")
    assert fit(("a", None), ("ax", None), ("y", None)).scripted == Fit("some", ("x", "y"))


def test_a_blocked_api_names_the_blockers_of_its_nearest_signature():
    assert fit(("xy", None), ("az", None)).scripted == Fit("blocked", ("z",))


def test_a_partial_api_fits_only_with_caveats():
    assert fit(("a", None), status="partial").scripted == Fit("caveats")


@pytest.mark.parametrize("status", ["unsupported", "unknown"])
def test_what_is_not_usable_never_fits_scripted(status):
    assert fit(("a", None), status=status).scripted is None


def test_no_traced_fit_is_claimed_for_what_was_not_traced():
    assert fit(("a", None)).traced is None
    assert fit(("a", ("a",)), ("a", None)).traced == Fit("some")


def test_scripted_and_traced_are_judged_apart():
    judged = fit(("x", ("b",)))
    assert (judged.scripted, judged.traced) == (Fit("blocked", ("x",)), Fit("fits"))


def test_a_runtime_that_doesnt_inline_sees_the_branches_that_a_parent_hides():
    forms = tuple(Signature("m", (), "Tensor", ops, "") for ops in (("a", "format"), ("a",)))
    dropout = Api("module", "supported", None, forms)
    assert target_fit(dropout, "inlines", {"a"}).scripted.verdict == "some"
    assert target_fit(dropout, "doesn't", {"a"}, passes=("dce",)).scripted.verdict == "blocked"
