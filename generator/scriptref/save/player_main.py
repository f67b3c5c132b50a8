"""Load a saved model and call it. This text runs as a program of its own, which imports nothing but torch.

It reads pickled requests from standard input, and answers each on standard output.
"""

import io
import os
import pickle
import warnings
from typing import IO, Any

import torch
from torch.jit import _serialization


def plain(value: Any) -> Any:
    """Without the classes that the file defines, which the other process lacks."""
    if isinstance(value, torch.Tensor):
        return value.detach()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(plain, value))
    if type(value).__module__ in ("builtins", "torch"):
        return value
    return value.value if hasattr(type(value), "__members__") else plain(vars(value))


def packed(message: object) -> bytes:
    """Plain pickle can't read back a tensor of the newer dtypes, and would stop in mid-stream."""
    torch.save(message, buffer := io.BytesIO())
    return pickle.dumps(buffer.getvalue())


def received(stream: IO[bytes]) -> Any:
    return torch.load(io.BytesIO(pickle.load(stream)), weights_only=False)


def serve() -> None:
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    model: Any = None
    is_export = False
    while requests.peek(1):
        try:
            match received(requests):
                case "load", path, is_export, optimises:
                    model = answer = None
                    torch._C._set_graph_executor_optimize(optimises)
                    model = torch.export.load(path).module() if is_export else _serialization.load(path)
                case method, arguments, keywords, seed:
                    torch.manual_seed(seed)
                    result = (model if is_export or method == "forward" else getattr(model, method))(
                        *arguments, **keywords
                    )
                    answer = plain([result, dict(enumerate(arguments)) | keywords])
            data = packed((answer, None, False))
        except Exception as error:
            data = packed((None, str(error) or type(error).__name__, isinstance(error, torch.jit.Error)))
        answers.write(data)
        answers.flush()


if __name__ == "__main__":
    serve()
