import textwrap
import zipfile

import pytest

from scriptref.backend import compat
from scriptref.models.archive.constants import empty_object


class Archives:
    """Makes saved models in a folder: from modules, from saved code, or from another archive."""

    def __init__(self, folder):
        self.folder = folder

    def save(self, name, compiled):
        path = self.folder / f"{name}.pt"
        path.write_bytes(compiled.save_to_buffer())
        return path

    def script(self, name, module):
        return self.save(name, compat.script(module.eval()))

    def from_records(self, name, records, compression=zipfile.ZIP_STORED):
        path = self.folder / f"{name}.pt"
        with zipfile.ZipFile(path, "w", compression) as file:
            for record, data in records.items():
                file.writestr(f"archive/{record}", data)
        return path

    def from_code(self, name, code, **replaced):
        """A model whose top class is the `M` of `code`, which is written as torch saves code."""
        records = {
            "version": b"10\n",
            "data.pkl": empty_object("__torch__.M"),
            "constants.pkl": b"\x80\x02).",
            "code/__torch__.py": textwrap.dedent(code).lstrip("\n"),
        }
        return self.from_records(name, records | replaced, zipfile.ZIP_DEFLATED)

    def from_body(self, name, body, rest="", **replaced):
        """A model with these lines as its `forward(x)`, and `rest` after its class."""
        head = "class M(Module):\n  def forward(self: __torch__.M, x: Tensor) -> Tensor:\n"
        return self.from_code(name, head + textwrap.indent(body, "    ") + "\n" + rest, **replaced)

    @staticmethod
    def records(path):
        with zipfile.ZipFile(path) as file:
            return {name.partition("/")[2]: file.read(name) for name in file.namelist()}

    @staticmethod
    def load_and_walk(path):
        """The operators as a runtime finds them."""
        module = compat.load(str(path))._c
        graphs = [module._get_method(name).inlined_graph for name in module._method_names()]
        return tuple(sorted(set().union(*map(compat.node_kinds, graphs))))


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    return Archives(tmp_path_factory.mktemp("archives"))
