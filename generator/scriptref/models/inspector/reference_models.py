"""Trace Hugging Face text models, as a runtime's importer would. Needs the `hf` extra."""

import importlib
import inspect
import tempfile
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from scriptref.backend.routes import TRACE
from scriptref.catalog.records import HostCall
from scriptref.errors import InputError
from scriptref.models.archive.contents import Archive, read_archive
from scriptref.models.golden import HubModel

LENGTH = 32
PADDING = 20


def import_transformers() -> Any:
    try:
        import transformers
    except ImportError as error:
        raise InputError(f"tracing needs transformers ({error}): install scriptref's `hf` extra") from error
    if int(transformers.__version__.partition(".")[0]) >= 5:
        raise InputError(
            f"transformers {transformers.__version__} has dropped TorchScript: install scriptref's `hf` extra"
        )
    # Most of the time goes here, so a host that does this before it forks spends it once.
    importlib.import_module("transformers.modeling_utils")
    importlib.import_module("transformers.models.auto.modeling_auto")
    _mask_without_vmap()
    return transformers


def _mask_without_vmap() -> None:
    """From 4.53, causal masks are built with `torch.vmap`. transformers has another way, for exporters."""
    with suppress(ImportError, AttributeError):
        masks = importlib.import_module("transformers.masking_utils")
        plain = importlib.import_module("transformers.integrations.executorch").sdpa_mask_without_vmap
        masks.ALL_MASK_ATTENTION_FUNCTIONS.register("sdpa", plain)


@contextmanager
def traced_archive(reference: HubModel, calls: Sequence[HostCall]) -> Iterator[Archive]:
    """The model traced, saved and read back, since saving changes which operators a graph has."""
    transformers = import_transformers()
    name = reference.auto_class or "AutoModel"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.pt")
        step = "loaded"
        try:
            if not hasattr(auto_class := getattr(transformers, name, None), "from_pretrained"):
                raise ValueError(f"transformers has no model class {name}")
            model = _load(transformers.AutoConfig, auto_class, reference)
            step = "traced"
            TRACE.save(trace_for_host(model, calls), str(path))
        except Exception as error:  # Whatever a download, a model's code or the tracer raises.
            raise InputError(f"{reference.model_id} can't be {step}: {_cause(error)}") from error
        yield read_archive(path)


def _cause(error: Exception) -> str:
    # All that the tracer says of this is "unordered_map::at".
    if any(Path(frame.filename).name == "vmap.py" for frame in traceback.extract_tb(error.__traceback__)):
        return "its code in this version of transformers uses torch.vmap, which tracing can't follow"
    return " ".join(str(error).split())[:400] or type(error).__name__


def _load(auto_config: Any, auto_class: Any, reference: HubModel) -> Any:
    # An explicit False, since None makes transformers ask at the terminal.
    trust = {"trust_remote_code": reference.trust_remote_code is True}
    config = auto_config.from_pretrained(
        reference.model_id, **{"torchscript": True, **reference.config_overrides, **trust}
    )
    model = auto_class.from_pretrained(reference.model_id, config=config, **trust).eval()
    if reference.quantized:
        return torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear}, dtype=torch.qint8)
    return model


def trace_for_host(model: Any, calls: Sequence[HostCall]) -> Any:
    """A text model, traced on the call that names its type, or else on the first."""
    parameters = inspect.signature(model.forward).parameters
    if "input_ids" not in parameters:
        raise ValueError("it takes no input_ids, and only text models are traced; trace and save it yourself")
    call = next((each for each in calls if model.config.model_type in each.model_types), calls[0])
    inputs = _padded_sentence(model.config)
    if call.method != "forward" or "input_ids" not in call.names or not inputs.keys() >= {*call.names}:
        raise ValueError(f"the target calls {call}, and a text model's forward takes {', '.join(inputs)}")
    # The tracer names a parameter after the one in `forward`, which `*inputs` wouldn't give it.
    scope: dict[str, Any] = {}
    exec(f"def forward(self, {', '.join(call.names)}): return self.run(locals())", scope)
    hosted = type("Hosted", (_Hosted,), {"forward": scope["forward"]})(model, set(parameters))
    return TRACE.convert(hosted.eval(), [inputs[name] for name in call.names], {})


class _Hosted(torch.nn.Module):
    """Passes on, by keyword, those of the host's arguments that the model takes."""

    def __init__(self, model: Any, taken: set[str]) -> None:
        super().__init__()
        self.model, self.taken = model, taken - {"self"}

    def run(self, given: dict[str, Any]) -> Any:
        result = self.model(**{name: value for name, value in given.items() if name in self.taken})
        # A host reads the first tensor, and an answer has a start and an end. A cache can't be traced.
        is_answer = type(self.model).__name__.endswith("QuestionAnswering")
        return torch.stack(result[:2]) if is_answer else tuple(filter(torch.is_tensor, result[:]))


def _padded_sentence(config: Any) -> dict[str, torch.Tensor]:
    """Tokens in the shape that a tokenizer gives. Which words they are changes no operator."""
    end, pad = (getattr(config, name, None) for name in ("eos_token_id", "pad_token_id"))
    end = end[0] if isinstance(end, list) else end
    word = min({0, 1, 2} - {end, pad})
    length = min(LENGTH, getattr(config, "max_position_embeddings", LENGTH) - 2)
    length = length if length > 1 else LENGTH
    words = max(length - PADDING, 2)
    ids = (
        [word] * (words - 1)
        + [word if end is None else end]
        + [word if pad is None else pad] * (length - words)
    )
    mask = [1] * words + [0] * (length - words)
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": [0] * length}
    return {name: torch.tensor([row]) for name, row in (inputs | {"position_ids": [*range(length)]}).items()}
