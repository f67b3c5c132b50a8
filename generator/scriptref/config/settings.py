"""A user's configuration: `scriptref.toml`, or `[tool.scriptref]` in `pyproject.toml`."""

from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from scriptref.config.reading import convert, read_toml
from scriptref.config.tables import Tables, WrittenTables, load_tables, tables_from
from scriptref.errors import InputError

DottedName = Annotated[str, Meta(pattern=r"^[^\W\d]\w*(\.[^\W\d]\w*)*$")]


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """The keys of a configuration that aren't tables. Paths are relative to its folder."""

    stdlib: bool = True
    namespaces: tuple[DottedName, ...] = ()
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

    @property
    def import_timeout(self) -> float:
        """A probe gets two tries, and an import only one."""
        return 2 * self.timeout


class Config(Struct, frozen=True):
    """Settings, the user's own table rows, and the file that they came from."""

    path: Path
    settings: Settings = Settings()
    tables: Tables = Tables()

    def resolve(self, relative: str) -> Path:
        return (self.path.parent / relative).absolute()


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
