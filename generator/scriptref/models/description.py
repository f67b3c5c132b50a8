"""What a model is, apart from any target. A saved file and an entry of a golden file both give this."""

from typing import Literal

from msgspec import Struct

from scriptref.models.archive.making import ExampleInput


class Place(Struct, frozen=True):
    """Where something is in a model. `module` is a submodule's path, empty for the top module.

    `file` is the author's file if the archive names one, and else a record of the archive. For a line in
    torch's own Python code, `called_from` is the model's line that leads there. `method` is the top module's
    method that reaches it.
    """

    module: str | None = None
    file: str | None = None
    line: int | None = None
    code: str | None = None
    called_from: "Place | None" = None
    method: str | None = None


class MethodParameter(Struct, frozen=True):
    """`default` is Python source. With `needs_float`, the method always fails on a tensor of integers."""

    name: str
    type: str
    default: str | None = None
    needs_float: bool = False


class ResultDtypes(Struct, frozen=True):
    """The `dtypes` that a first result can have when the inputs are all `given`: `certain`, or likely."""

    given: str
    dtypes: tuple[str, ...]
    certain: bool


class Method(Struct, frozen=True):
    """A method of the top module. It was `made` in a `mixed` way if only a part of what it runs is a trace.

    `made` is null if the file doesn't say. `traced_on` has the tensors of its example, if the file kept them.
    `changes` are the attributes that a call changes. `result_dtype` is that of its first result, if the code
    fixes it, and `result_like` names a parameter whose dtype that result has. `results` also take the
    weights and the inputs into account.
    """

    name: str
    signature: str
    parameters: tuple[MethodParameter, ...]
    returns: str
    made: Literal["traced", "scripted", "mixed"] | None = None
    traced_on: tuple[ExampleInput, ...] | None = None
    changes: tuple[str, ...] = ()
    result_dtype: str | None = None
    result_like: str | None = None
    results: tuple[ResultDtypes, ...] = ()


class FixedDevice(Struct, frozen=True):
    """A device on which a `method` puts tensors, whatever its inputs are on: `always`, or in a branch."""

    device: str
    method: str
    always: bool
    places: tuple[Place, ...] = ()


class TrainingCode(Struct, frozen=True):
    """`operators` that act as in training. Unless that is `fixed`, calling `eval()` after loading ends it."""

    operators: tuple[str, ...]
    fixed: bool
    places: tuple[Place, ...] = ()


class Description(Struct, frozen=True):
    """`devices` maps those of the stored tensors to an attribute that is there, if one has a path."""

    methods: tuple[Method, ...]
    devices: dict[str, str]
    fixed_devices: tuple[FixedDevice, ...] = ()
    training: tuple[TrainingCode, ...] = ()
