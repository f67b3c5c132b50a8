"""What a module's constructor takes."""

import inspect
import re
import typing
from typing import Any


def constructor_of(cls: type) -> inspect.Signature | None:
    """`LSTM` takes `*args, **kwargs`, and declares what those are in an overload."""
    init = inspect.getattr_static(cls, "__init__")
    declared = typing.get_overloads(init)[:1] if inspect.isfunction(init) else []
    try:
        signature = inspect.signature(declared[0] if declared else init)
    except (ValueError, TypeError):
        return None
    return signature.replace(parameters=list(signature.parameters.values())[1:])


def constructor_text(name: str, cls: Any) -> str | None:
    """Such as `torch.nn.Dropout(p: float = 0.5, inplace: bool = False)`."""
    if not inspect.isclass(cls) or (signature := constructor_of(cls)) is None:
        return None
    text = str(signature.replace(return_annotation=signature.empty))
    text = re.sub(r"<(?:function|built-in \w+) ([\w.<>]+?)(?: [^<>]*)?>", r"\1", text)
    return name + re.sub(
        r"\b(?:torch\.nn\.modules\.\w+|collections\.abc|typing|torch(?=\.Tensor))\.| at 0x\w+", "", text
    )
