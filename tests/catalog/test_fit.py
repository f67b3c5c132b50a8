import pytest
from msgspec.structs import replace

from scriptref.catalog.fit import Fit, TargetJudge
from scriptref.catalog.history.ranges import load_history
from scriptref.catalog.history.timeline import measured_releases
from scriptref.catalog.records import (
    Api,
    Catalog,
    Difference,
    Parameter,
    ReadOps,
    Releases,
    Signature,
    Target,
)
from scriptref.catalog.records.targets import reading_name

TARGET = Target(("a", "b"), {})


def judged(api, target=TARGET):
    catalog = Catalog(
        "1.2", "2.13", "", {}, {}, {"target": target}, measured_releases=measured_releases(load_history())
    )
    return TargetJudge("target", catalog).fit(api)


def api_of(*forms, status="supported"):
    return Api(
        "function",
        status,
        "why",
        tuple(Signature("f()", (), "None", tuple(ops), "", traced) for ops, traced in forms),
    )


def fit(*forms, status="supported"):
    return judged(api_of(*forms, status=status))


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


def test_a_target_is_judged_by_what_its_own_passes_leave():
    readings = (ReadOps(reading_name(("inline",)), drops=("format",)),)
    dropout = Api(
        "module", "supported", None, (Signature("m", (), "Tensor", ("a", "format"), "", None, readings),)
    )
    assert judged(dropout).scripted == Fit("fits")
    assert judged(dropout, replace(TARGET, passes=("dce",))).scripted == Fit("blocked", ("format",))


def test_a_caveat_about_gradients_or_scripting_does_not_count_against_inference_or_a_trace():
    api = api_of(("a", ("a",)), status="partial")
    difference = Difference("f(x)", (), "", "1", "2", "wrong_value")
    plain = judged(replace(api, differences=(difference,)))
    assert (plain.scripted, plain.traced) == (Fit("caveats"), Fit("fits"))
    assert judged(replace(api, differences=(replace(difference, gradients=True),))).scripted == Fit("fits")


def test_a_signature_that_needs_a_newer_argument_is_blocked_on_an_older_release():
    signature = Signature("f(out_dtype)", (Parameter("out_dtype", "int"),), "Tensor", ("a",), "")
    api = Api(
        "function", "supported", None, (signature,), argument_releases={"out_dtype": Releases("2.8", "2.16")}
    )
    assert judged(api, replace(TARGET, torch="2.7")).scripted == Fit("blocked", ("a",))
    assert judged(api, replace(TARGET, torch="2.8")).scripted == Fit("fits")


def test_what_the_targets_release_cannot_load_is_blocked():
    api = replace(api_of(("a", ("a",))), loads_on=Releases("2.12", "2.16"))
    old = judged(api, replace(TARGET, torch="2.7"))
    assert (old.scripted, old.traced) == (Fit("blocked", release="2.7"), Fit("fits"))
    assert judged(api, replace(TARGET, torch="2.12")).scripted == Fit("fits")
