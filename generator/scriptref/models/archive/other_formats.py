"""What a file is, when it isn't a saved TorchScript model."""

import re
from collections.abc import Collection

HEAD_BYTES = 512
ZIP_MAGIC = b"PK\x03\x04"

_SAVE_IT = "script or trace the model, and save that with torch.jit.save"
_TORCH_SAVE = (
    f"a torch.save file (a state dict, a checkpoint or a pickled module), not TorchScript; {_SAVE_IT}"
)
_UNKNOWN = "not a saved TorchScript model, which is a zip archive, nor a golden file, which is a JSON object"

_BY_HEAD = {
    rb"\Z": "an empty file",
    rb"(\xef\xbb\xbf)?version https://git-lfs": "a Git LFS pointer; fetch the model with git lfs pull",
    # torch looks for this before it looks for a zip archive.
    rb".{4}PTMF": (
        "a flatbuffer, which scriptref doesn't read; save the model with torch.jit.save, "
        "from its Python code or after torch.jit.load"
    ),
    rb".{4}ET\d\d": "an ExecuTorch program, not TorchScript",
    rb"\x80[\x02-\x05].{0,9}\x8a\x0a\x6c\xfc\x9c\x46": _TORCH_SAVE,
    rb'.{4}\0{4}\{\s*["}]': f"a safetensors file, which holds weights and no code; {_SAVE_IT}",
    rb"\x80[\x02-\x05]": "a Python pickle, not TorchScript",
    # A ModelProto starts with its IR version, then any later field.
    rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]": "an ONNX model, not TorchScript",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text; if it is a golden file, save it as UTF-8",
    rb"GGUF": "a GGUF model, not TorchScript",
    rb"\x89HDF": "an HDF5 file, not TorchScript",
    rb"\x93NUMPY": "a NumPy array, not TorchScript",
    rb"\x1f\x8b": "a gzip file; unpack it first",
    rb"(?i)\s*<(!doctype|html)": "a web page, not a model; the download may have failed",
    rb"(PK?|PK\x03)\Z": "truncated: it ends within the first bytes of a zip archive",
}

_BY_RECORD = {
    r"archive_format|serialized_exported_program\.json|models/[^/]+\.json": (
        f"a torch.export program (.pt2), not TorchScript; {_SAVE_IT}"
    ),
    r"\.data/extern_modules": "a torch.package archive, not a saved TorchScript model",
    r"model\.json": (
        "in the format of torch 1.2 and earlier, which no measured release loads; "
        "script or trace the model again from its Python code"
    ),
}


def kind_by_head(head: bytes) -> str | None:
    """What a file that starts with `head` is. None if it should be read as a zip archive."""
    known = next((kind for start, kind in _BY_HEAD.items() if re.match(start, head, re.DOTALL)), None)
    if known or head.startswith(ZIP_MAGIC):
        return known
    return _UNKNOWN


def kind_by_records(names: Collection[str]) -> str | None:
    """What a zip archive is, given its records less the top folder. None for a TorchScript model."""
    for pattern, kind in _BY_RECORD.items():
        if any(map(re.compile(pattern).fullmatch, names)):
            return kind
    has_code = any(name.startswith("code/") for name in names)
    if "data.pkl" in names and "constants.pkl" not in names and not has_code:
        return _TORCH_SAVE
    if "data.pkl" not in names and "constants.pkl" not in names:
        if {"version", ".data/version"} & set(names):
            return "an archive of torch's with no model in it, as a torch.jit.save that fails leaves behind"
        return "a zip archive, but not a saved TorchScript model; if it holds one, unpack it first"
    return None


def is_json(head: bytes, suffix: str) -> bool:
    """Whether a file is meant as JSON: it is of no known kind, and starts or is named so."""
    looks_so = suffix.lower() == ".json" or re.match(rb"(\xef\xbb\xbf)?\s*\{", head)
    return bool(looks_so) and kind_by_head(head) == _UNKNOWN
