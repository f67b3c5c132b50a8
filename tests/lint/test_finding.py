import runpy
from pathlib import Path
from textwrap import indent

import pytest
from torch import nn

from scriptref.backend import compat
from scriptref.errors import InputError
from scriptref.lint import lint

MODELS = sorted(Path(__file__).parents[1].glob("faulty_models/*.py"))
ENTRIES = {
    "class_annotation": "modules.class-annotation",
    "config_with_getattribute": "modules.attribute-type",
    "exported_method": "control.and-or",
    "optional_output": "types.optional-not-refined",
    "static_via_class": "modules.through-class",
}


def errors(report):
    return [
        (each.code.partition("  #")[0], each.entry) for each in report.findings if each.severity == "error"
    ]


# An older torch refuses to multiply a tensor by a bool, so that model doesn't compile there.
MARKS = {"exported_method": pytest.mark.pinned}


@pytest.mark.parametrize(
    "path", [pytest.param(path, marks=MARKS.get(path.stem, ()), id=path.stem) for path in MODELS]
)
def test_every_marked_line_is_found_and_no_other(path, report, catalog):
    marked = {number for number, line in enumerate(path.read_text().splitlines(), 1) if "# fault" in line}
    found = report(path.read_bytes(), "build()", "inputs()")
    assert found.ok == (path.stem == "exported_method")
    assert {each.line for each in found.findings} == marked
    assert all(each.entry in catalog.topics or each.entry in catalog.apis for each in found.findings)
    assert ENTRIES.get(path.stem) in (None, found.findings[0].entry)


def test_faults_are_found_without_inputs(report):
    found = report(MODELS[0].with_name("several_at_once.py").read_bytes(), "build()", None)
    assert {each.line for each in found.findings} == {8, 15, 24, 25, 27, 28}


def test_code_that_only_looks_wrong_gets_no_error(report):
    found = report("""
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.skip = None

            def forward(self, x):
                if not torch.jit.is_scripting():
                    x = x * np.sqrt(1.0)
                if self.skip is not None:
                    x = self.skip(x)
                return x.view(*(4, 2))
        """)
    assert (found.ok, found.findings, found.tracing) == (True, (), None)


def test_what_only_follows_from_a_fault_is_not_reported(report):
    found = report("""
        def pair(*parts):
            return parts[0], parts[1]

        class Net(nn.Module):
            def forward(self, x):
                width = int(np.prod(x.shape[1:]))
                sizes = []
                sizes.append(width)
                normal = torch.distributions.Normal(x, 1.0)
                a, b = pair(normal.mean.view(-1, width), x.view([-1] + sizes))
                return a + b
        """)
    assert [code for code, _ in errors(found)] == [
        "def pair(*parts):",
        "width = int(np.prod(x.shape[1:]))",
        "sizes.append(width)",
        "normal = torch.distributions.Normal(x, 1.0)",
    ]


def test_a_fault_inside_torch_is_put_at_the_constructor_call(report):
    found = report("""
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.body = nn.Sequential(
                    nn.Dropout(0.0),
                    nn.Dropout(0),
                )

            def forward(self, x):
                return self.body(x).bool()
        """)
    assert [code for code, _ in errors(found)] == ["nn.Dropout(0),", "return self.body(x).bool()"]
    assert found.findings[0].entry == "modules.int-for-float"


def test_a_fault_inside_a_library_is_put_at_the_call(report):
    found = report(
        """
        from einops import rearrange

        def f(x):
            return rearrange(x, "a b -> b a")
        """,
        "f",
    )
    assert errors(found) == [('return rearrange(x, "a b -> b a")', "libraries.einops")]


def test_code_that_was_not_reached_is_named(report):
    found = report("""
        class Base(nn.Module):
            def forward(self, x):
                return x.bool()

        class Net(Base):
            def forward(self, x):
                return super().forward(x)
        """)
    assert "Base.forward (net.py:" in found.notes[0]


def test_a_fault_in_a_submodules_other_method_is_found_once(report):
    found = report("""
        class Part(nn.Module):
            def forward(self, x):
                return x

            def mask(self, x):
                return x.bool()

        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.a, self.b = Part(), Part()

            def forward(self, x):
                y = self.a.mask(x) & self.b.mask(x)
                return y.nelement()
        """)
    assert [code for code, _ in errors(found)] == ["return x.bool()", "return y.nelement()"]


TRAP = """
    def f(x, scale: float):
        y = x + 1
        y = y * (scale or 0.125)
        return y - 1
    """


@pytest.mark.pinned
def test_a_wrong_result_is_traced_to_its_line(report):
    found = report(TRAP, "f", "(torch.ones(2), 0.5)")
    assert errors(found) == [("y = y * (scale or 0.125)", "control.and-or")]
    assert (found.ok, found.findings[0].stage) == (False, "result")


@pytest.mark.pinned
def test_a_trap_that_the_inputs_do_not_spring_is_a_warning(report):
    found = report(TRAP, "f", "(torch.ones(2), 1.0)")
    assert found.ok
    assert [(each.severity, each.entry) for each in found.findings] == [("warning", "control.and-or")]


@pytest.mark.pinned
def test_or_between_bools_is_no_trap(report):
    assert not report(
        "def f(x, a: bool):\n    return x * (a or x.dim() > 1)", "f", "(torch.ones(2), False)"
    ).findings


def test_an_error_at_run_time_has_its_line(report):
    found = report("def f(x):\n    y = x + 1\n    return y.view(torch.int32)", "f")
    assert [(each.stage, each.code) for each in found.findings] == [("run", "return y.view(torch.int32)")]


@pytest.mark.parametrize(
    ("line", "hazard"),
    [
        ("return x * np.sqrt(2.0)", None),
        ("return x * np.sqrt(2.0) if x.sum() > 0 else x", "tracing.control-flow"),
        ("return torch.stack([x[i] * np.sqrt(2.0) for i in range(x.size(0))])", "tracing.python-values"),
    ],
)
def test_tracing_is_advised_only_where_it_fixes_nothing_in_place(report, line, hazard):
    tracing = report(f"def f(x):\n    {line}", "f", "(torch.ones(2, 4),)").tracing
    assert (tracing.serves, [each.entry for each in tracing.hazards][:1]) == (
        not hazard,
        [hazard] if hazard else [],
    )


def test_each_fault_costs_one_more_compilation_of_its_own_module(catalog, tmp_path, monkeypatch):
    def compilations(count):
        parts = "".join(
            f"class P{n}(nn.Module):\n    def forward(self, x):\n        return x.bool()\n"
            for n in range(count)
        )
        (path := tmp_path / "parts.py").write_text(f"from torch import nn\n{parts}")
        classes = runpy.run_path(str(path))
        calls, script = [], compat.script
        with monkeypatch.context() as patch:
            patch.setattr(compat, "script", lambda model: calls.append(model) or script(model))
            found = lint(nn.Sequential(*(classes[f"P{n}"]() for n in range(count))), catalog=catalog)
        assert len(found.findings) == count
        return sum(not list(model.children()) for model in calls), sum(
            bool(list(model.children())) for model in calls
        )

    assert compilations(10) == (20, 2)


@pytest.mark.parametrize(
    ("code", "build", "inputs", "message"),
    [
        ("import nowhere", "Net()", None, "net.py:8: net.py can't be imported: ModuleNotFoundError"),
        ("def (", "Net()", None, "net.py:8: net.py can't be imported: SyntaxError"),
        ("raise SystemExit(0)", "Net()", None, "can't be imported: SystemExit"),
        ("", "Net()", None, "Net() can't be built: NameError"),
        ("", "nn.ReLU", None, "is a class; give a call that builds it"),
        ("from torch.jit._trace import trace", "trace(nn.ReLU(), torch.ones(1))", None, "nothing to compare"),
        ("", "3", None, "neither a module nor a function"),
        ("", "nn.ReLU()", "torch.ones(1)", "not a tuple of arguments"),
        ("def f(x):\n    return x[9]", "f", "(torch.ones(1),)", "net.py:9: it fails in Python: IndexError"),
    ],
)
def test_code_that_python_cannot_use_is_bad_input(examine, code, build, inputs, message):
    with pytest.raises(InputError) as raised:
        examine(code, build, inputs)
    assert message in str(raised.value)


def test_without_inputs_a_parameter_is_blamed_where_it_is_declared(report):
    found = report("def g(x, n):\n    return x + n\n\ndef f(x):\n    return g(x, 2)", "f", None)
    assert errors(found) == [("def g(x, n):", "types.unannotated-parameter")]


CAUSES = [
    (
        "if x.dim() > 9:\n    return helpers.mean(x)\nreturn x",
        "",
        "functions.missing-name",
        "in Python either",
    ),
    ("return x * isinstance(x, np.ndarray)", "", "types.isinstance", "`np.ndarray`"),
    (
        "self.rnn.flatten_parameters()\nreturn x",
        "",
        "modules.python-method",
        "behind `self.rnn.flatten_parameters`",
    ),
    (
        "return torch.FloatTensor(x.size()).zero_().sum()",
        "",
        "libraries.legacy-constructor",
        "for the tensor's data",
    ),
    ("return x", "@property\ndef kinds(self):\n    return {'net'}", "modules.property", "though unused"),
    (
        "return self.f([x])",
        "def f(self, parts: list):\n    return parts[0]",
        "types.bare-container",
        "used as List[Tensor]",
    ),
    (
        "return self.f(x)",
        "def f(self, t: torch.autograd.Variable):\n    return t",
        "libraries.variable",
        "`t`",
    ),
    ("return self.f(x)", "def f(self, t: Any):\n    return t.relu()", "types.any", "used as Tensor"),
    ("return x * len(self.gains)", "", "modules.parameter-list", "`self.gains`"),
    ("return x * len(self.__class__.__name__)", "", "types.type-as-value", "only in Python"),
]


@pytest.mark.pinned
@pytest.mark.parametrize(("forward", "more", "entry", "words"), CAUSES, ids=[each[2] for each in CAUSES])
def test_the_live_values_name_the_cause(report, forward, more, entry, words):
    methods = (
        "def __init__(self):\n    super().__init__()\n    self.rnn = nn.GRU(4, 4)\n"
        "    self.gains = nn.ParameterList([torch.ones(1)])\n"
        f"def forward(self, x):\n{indent(forward, '    ')}\n{more}"
    )
    (finding,) = report(
        f"from typing import Any\nclass Net(nn.Module):\n{indent(methods, '    ')}\n"
    ).findings
    assert finding.entry == entry
    assert words in finding.message


def test_a_wrapper_that_poses_as_a_module_gets_an_error(report):
    found = report("""
        class Net:
            __class__ = nn.Tanh

            def __getattr__(self, name):
                if name == "_modules":
                    raise AttributeError(name)
                return getattr(nn.Tanh(), name)

            def __call__(self, x):
                return x
        """)
    assert not found.ok
    assert found.findings


def test_a_fault_in_a_function_that_a_module_holds_is_told_as_itself(report):
    (finding,) = report("""
        def first(x):
            return x + later(x) if x.dim() > 9 else x

        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.pick = first

            def forward(self, x):
                return self.pick(x)
        """).findings
    assert finding.entry == "functions.missing-name"
    assert finding.message == "`later` isn't defined, in Python either"


def test_each_variable_that_a_branch_leaves_unset_is_found(report):
    found = report("""
        class Net(nn.Module):
            def forward(self, x):
                if x.dim() > 1:
                    rows, columns = x.size(0), x.size(1)
                return x.view(rows, columns)
        """)
    assert sorted(each.message.split()[0] for each in found.findings) == ["columns", "rows"]


@pytest.mark.pinned
@pytest.mark.parametrize(
    ("mask", "entry"),
    [("(x > 0) & self.training", "syntax.bitwise"), ("torch.where(x > 0, True, False)", "torch.where")],
)
def test_a_mask_that_a_python_bool_turns_into_ints_is_named(report, mask, entry):
    found = report(f"class Net(nn.Module):\n    def forward(self, x):\n        return x[{mask}]\n")
    (finding,) = found.findings
    assert (finding.severity, finding.entry) == ("error", entry)
