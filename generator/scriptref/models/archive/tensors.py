"""What a pickle says of a tensor besides its data."""

from typing import NamedTuple

from scriptref.models.archive.pickles import Built, Storage

_DTYPES = {
    "BoolStorage": "bool",
    "ByteStorage": "uint8",
    "CharStorage": "int8",
    "ShortStorage": "int16",
    "IntStorage": "int32",
    "LongStorage": "int64",
    "HalfStorage": "float16",
    "BFloat16Storage": "bfloat16",
    "FloatStorage": "float32",
    "DoubleStorage": "float64",
    "ComplexFloatStorage": "complex64",
    "ComplexDoubleStorage": "complex128",
}


class TensorKind(NamedTuple):
    """All that decides how a tensor's dtype combines with another's."""

    dtype: str
    has_dimensions: bool


KINDS = (None, *(TensorKind(dtype, has) for dtype in _DTYPES.values() for has in (False, True)))


def kind_of(value: object) -> TensorKind | None:
    """None for anything but a dense tensor of an everyday dtype."""
    match value:
        case Built("torch._utils._rebuild_tensor_v2", (Storage(name), _, shape, *_)) if name in _DTYPES:
            return TensorKind(_DTYPES[name], bool(shape))
    return None
