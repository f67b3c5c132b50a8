"""What a target's page says of a form of the language is what `check` says of a model that uses it."""

import pytest
from language_jobs import save_models

from scriptref import validate
from scriptref.catalog.fit import TargetJudge
from scriptref.isolation import host

pytestmark = pytest.mark.pinned

MODEL = """
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = 2

    def forward(self, x: Tensor, y: Tensor, n: int, flag: bool, items: List[int], s: str):
        {}
"""
# Written apart from the tables' forms, and with nothing in them but the API.
USES = {
    "syntax.matrix_multiply": "return x @ y",
    "builtins.range": "for _ in range(n):\n            x, y = y, x\n        return x",
    "builtins.enumerate": "for k, v in enumerate(items):\n            n = v\n        return n",
    "builtins.zip": "for k, _ in zip(items, items):\n            n = k\n        return n",
    "builtins.getattr": "return getattr(self, 'scale')",
    "builtins.hasattr": "return hasattr(self, 'scale')",
    "builtins.isinstance": "return isinstance(x, Tensor)",
    "builtins.print": "print(x)",
    "syntax.index_mask": "return x[y]",
    "syntax.boolean": "return flag or flag",
    "syntax.if": "return y if flag else x",
    "syntax.while": "while flag:\n            flag = False\n        return flag",
    "syntax.list_comprehension": "return [k for k in items]",
    "syntax.dict_comprehension": "return {k: x for k in items}",
    "syntax.unpacking": "first, second = items\n        return first",
    "syntax.with": "with torch.no_grad():\n            x = y\n        return x",
    "syntax.assert": "assert flag",
    "syntax.f_string": "return f'{n}'",
    "syntax.module_attribute": "return self.scale",
    "torch.Tensor.__iter__": "for row in x:\n            y = row\n        return y",
    "list.__iter__": "for k in items:\n            n = k\n        return n",
}
STRUCTURAL = {"prim::Constant", "prim::GetAttr", "prim::TupleConstruct", "prim::TupleUnpack"}


@pytest.fixture(scope="module")
def verdicts(catalog, tmp_path_factory):
    folder = tmp_path_factory.mktemp("uses")
    host.call(save_models, {folder / f"{name}.pt": MODEL.format(body) for name, body in USES.items()})
    report = validate.check([folder / f"{name}.pt" for name in USES], target="elasticsearch", catalog=catalog)
    return dict(zip(USES, report.models, strict=True))


@pytest.mark.parametrize("name", USES)
def test_the_page_agrees_with_check(catalog, verdicts, name):
    fit = TargetJudge("elasticsearch", catalog).fit(catalog.apis[name]).scripted
    # These models take one input, and Elasticsearch passes more.
    takes_its_operators = all(each.kind == "signature" for each in verdicts[name].findings)
    assert fit.verdict in (("fits", "caveats", "some") if takes_its_operators else ("blocked", "some"))


@pytest.mark.parametrize("name", USES)
def test_a_signature_has_just_the_operators_of_a_model_that_uses_it(catalog, verdicts, name):
    published = [set(each.ops) - STRUCTURAL for each in catalog.apis[name].signatures]
    assert set(verdicts[name].ops) - STRUCTURAL in published


def test_no_form_of_a_construct_that_computes_nothing_has_arithmetic(catalog):
    names = "if while with assert raise call class enum is star_call unpacking displays generator_expression"
    names = [f"syntax.{each}" for each in names.split()] + [
        "torch.autocast",
        "torch.jit.export",
        "torch.jit.unused",
    ]
    arithmetic = {"aten::add", "aten::mul", "aten::sub", "aten::gt", "aten::lt", "aten::sum", "aten::size"}
    found = {
        name: {op for each in catalog.apis[name].signatures for op in each.ops} & arithmetic for name in names
    }
    assert {name: ops for name, ops in found.items() if ops} == {}
