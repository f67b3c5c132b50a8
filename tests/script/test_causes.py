"""The compiler's sentences are read from real errors, so that a release which rewords one is noticed."""

from typing import get_args

import pytest

from scriptref.script.causes import Cause, CauseKind, causes_in
from scriptref.script.errors import parse_error

# For each kind, a topic whose example gives it. The other kinds are met by the cases of lint's rewrites.
EXAMPLES = {
    "types.int-for-float": "wrong_argument",
    "types.default-value": "wrong_default",
    "types.variable-changes-type": "variable_retyped",
    "types.returns-disagree": "returns_disagree",
    "types.return-annotation": "wrong_return",
    "types.empty-list": "wrong_item",
    "types.condition": "not_a_condition",
    "control.undefined-in-branch": "unset_in_branch",
    "control.undefined-after-loop": "undefined_name",
    "control.generator": "unsupported_syntax",
    "functions.global-value": "python_value",
    "functions.star-argument": "unknown_length",
    "functions.tensor-method": "no_member",
    "modules.missing-attribute": "no_attribute",
    "modules.attribute-set-in-forward": "new_attribute",
    "modules.attribute-changes-type": "attribute_retyped",
    "modules.index-by-variable": "variable_index",
    "modules.class-annotation": "class_annotation",
    "saving.ignored-function": "python_call",
}


@pytest.mark.parametrize("topic", EXAMPLES)
def test_a_topics_error_has_its_kind_of_cause(topic, catalog):
    assert EXAMPLES[topic] in get_args(CauseKind)
    assert parse_error(catalog.topics[topic].error.partition(": ")[2]).cause(EXAMPLES[topic])


def test_a_failed_call_has_a_cause_for_each_overload():
    message = (
        "Arguments for call are not valid. Expected a value of type 'Tensor (inferred)' for argument 'x' but "
        "instead found type 'Optional[Tuple[int, NoneType]]'. Keyword argument axis unknown."
    )
    assert causes_in(message) == (
        Cause("no_overload"),
        Cause("wrong_argument", "x", "Optional[Tuple[int, None]]", "Tensor", inferred=True),
        Cause("unknown_keyword", "axis"),
    )
