"""A user's configuration: `scriptref.toml`, or `[tool.scriptref]` in `pyproject.toml`."""

import glob
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from scriptref.catalog.records import CUSTOM_PREFIXES, RecordingRoute
from scriptref.config.reading import convert, read_toml
from scriptref.config.tables import Tables, WrittenTables, load_tables, tables_from
from scriptref.errors import InputError

DottedName = Annotated[str, Meta(pattern=r"^[^\W\d]\w*(\.[^\W\d]\w*)*$")]
Namespaces = Annotated[str, Meta(pattern=r"^[^\W\d]\w*(\.[^\W\d]\w*)*(\.\*)?$")]
"""A namespace, or with `.*` a package and the public modules below it."""

_EXAMPLE_SUFFIXES = (".py", ".md", ".rst", ".txt")


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """The keys of a configuration that aren't tables. Paths are relative to its folder."""

    stdlib: bool = True
    namespaces: tuple[Namespaces, ...] = ()
    exclude: tuple[str, ...] = ()
    imports: tuple[DottedName, ...] = ()
    libraries: tuple[str, ...] = ()
    python_path: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()
    builtin_targets: tuple[str, ...] | None = None
    targets: dict[str, Any] = field(default_factory=dict)
    timeout: Annotated[float, Meta(gt=0, le=3600)] = 30.0
    title: str = "TorchScript reference"
    templates: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    routes: tuple[RecordingRoute, ...] = ()

    @property
    def python_namespaces(self) -> list[str]:
        return [each.removesuffix(".*") for each in self.namespaces if not each.startswith(CUSTOM_PREFIXES)]

    @property
    def modules(self) -> list[str]:
        """What is imported before anything is probed."""
        return [*self.imports, *self.python_namespaces]

    @property
    def import_timeout(self) -> float:
        """A probe gets two tries, and an import only one."""
        return 2 * self.timeout


class Config(Struct, frozen=True):
    """Settings, the user's own table rows, and the file that they came from.

    Unless it `runs_libraries`, a user's functions are only compiled, which is far quicker.
    """

    path: Path
    settings: Settings = Settings()
    tables: Tables = Tables()
    runs_libraries: bool = True

    def resolve(self, relative: str) -> Path:
        return (self.path.parent / relative).absolute()

    @property
    def has_users_code(self) -> bool:
        settings = self.settings
        return bool(settings.imports or settings.namespaces or settings.libraries or self.tables != Tables())

    def example_files(self) -> list[Path]:
        """Each of `examples` is a file, a pattern or a folder. One with tests stands only for those."""
        files: list[Path] = []
        for written in self.settings.examples:
            found = []
            names = glob.glob(written, root_dir=self.path.parent, recursive=True)  # noqa: PTH207
            for path in map(self.resolve, sorted(names)):
                inside = sorted(
                    each for each in path.rglob("*.py") if not each.name.startswith(("_", "conftest"))
                )
                found += list(filter(is_test_file, inside)) or inside if path.is_dir() else [path]
            if not (found := [each for each in found if each.suffix in _EXAMPLE_SUFFIXES]):
                kinds = ", ".join(_EXAMPLE_SUFFIXES)
                raise InputError(
                    f"{self.path}: at examples: {written} names no file that ends in one of {kinds}"
                )
            files += found
        return list(dict.fromkeys(files))


def is_test_file(path: Path) -> bool:
    return path.name.startswith("test_") or path.stem.endswith("_test")


def load_config(path: Path | None = None, folder: Path = Path()) -> Config:
    """The configuration in `path`, or else the one that `folder` holds, or else the defaults."""
    if path is None:
        found = (folder / name for name in ("scriptref.toml", "pyproject.toml"))
        path = next((candidate for candidate in found if candidate.exists()), None)
    if path is None:
        return Config(folder / "scriptref.toml")
    data, place = read_toml(path), ""
    if path.name == "pyproject.toml":
        tools = convert(data.get("tool", {}), dict[str, Any], path, "tool")
        data, place = tools.get("scriptref", {}), "tool.scriptref"
    return config_from(data, path, place)


def config_from(data: object, path: Path, place: str = "") -> Config:
    """The configuration in decoded `data`, which stands at `place` in the file `path`."""
    keys = dict(convert(data, dict[str, Any], path, place))
    rows = {name: keys.pop(name) for name in WrittenTables.__struct_fields__ if name in keys}
    settings = convert(keys, Settings, path, place)
    for library in settings.libraries:
        if not (path.parent / library).is_file():
            raise InputError(f"{path}: at libraries: there is no file {path.parent / library}")
    tables = tables_from(rows, path, place)
    for name in settings.tables:
        tables += load_tables(path.parent / name)
    return Config(path, settings, tables)
