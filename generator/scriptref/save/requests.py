"""What is asked of `save`, and writing its file. None of it needs torch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, get_args

from msgspec import structs

from scriptref.catalog import Catalog, Target
from scriptref.config.rewrite_rows import RewriteRow
from scriptref.config.settings import Config
from scriptref.config.tables import shipped_tables
from scriptref.config.trap_patterns import TrapPattern, trap_patterns
from scriptref.errors import InputError
from scriptref.files import write_file
from scriptref.models.checking import find_criteria
from scriptref.models.criteria import Criteria
from scriptref.pipeline import knowledge_for
from scriptref.save.records import AskedRoute, SaveReport


@dataclass(frozen=True, slots=True)
class Wishes:
    """The arguments that the command and the function share."""

    out: Path
    route: AskedRoute = "auto"
    target: Target | str | Path | None = None
    torch: str | None = None
    unguarded: bool = False
    catalog: Catalog | str | Path | None = None

    @property
    def is_export(self) -> bool:
        return self.route == "export" or self.out.suffix == ".pt2"

    def validate(self, given: Sequence[Path] = ()) -> None:
        """`given` are the user's own files, which are never changed."""
        out, is_for_runtime = self.out, self.target is not None or self.torch is not None
        if self.route not in get_args(AskedRoute):
            raise InputError(f"route: {self.route!r} is not one of {', '.join(get_args(AskedRoute))}")
        if self.is_export and self.route in ("script", "trace"):
            raise InputError(
                f"{out}: a name that ends in .pt2 is for an export, and not for --route {self.route}"
            )
        if self.is_export and is_for_runtime:
            raise InputError("--target and --torch judge a TorchScript file, which an export is not")
        if self.unguarded and not is_for_runtime:
            raise InputError("--unguarded goes with a --target that has no operators for a guard")
        if out.is_dir() or out.suffix == ".py":
            raise InputError(
                f"{out}: is {'a folder' if out.is_dir() else 'a name for Python code'}; "
                "name the file to write, such as model.pt"
            )
        if out.exists() and any(each.exists() and out.samefile(each) for each in given):
            raise InputError(f"{out}: is the model that was given, which is never changed")

    def deliver(self, report: SaveReport) -> SaveReport:
        """Put the verified file in its place."""
        if report.out is None:
            return report
        write_file(self.out, Path(report.out).read_bytes())
        return structs.replace(report, out=str(self.out))


@dataclass(frozen=True, slots=True)
class KnownDifferences:
    """`apis` names those that the catalog has seen give another result when scripted, however rarely."""

    traps: tuple[TrapPattern, ...] = ()
    apis: frozenset[str] = frozenset()


def _differing_apis(catalog: Catalog) -> Iterator[str]:
    for name, api in catalog.apis.items():
        if any(
            each.kind in ("wrong_value", "different_type") and not each.gradients for each in api.differences
        ):
            yield name


@dataclass(frozen=True, slots=True)
class Terms:
    """What the file has to meet, and what is known that bears on it. Files are made in `folder`."""

    folder: Path
    route: AskedRoute
    differences: KnownDifferences = field(default_factory=KnownDifferences)
    criteria: Criteria | None = None
    rows: tuple[RewriteRow, ...] = ()
    unguarded: bool = False

    @classmethod
    def of(cls, wishes: Wishes, config: Config, folder: Path, has_code: bool = True) -> Self:
        """Only code that may be scripted as it is needs the catalog, for its traps."""
        route, catalog, criteria = "export" if wishes.is_export else wishes.route, wishes.catalog, None
        if wishes.target is not None or wishes.torch is not None:
            criteria = find_criteria(wishes.target, wishes.torch, catalog, config)
        differences = KnownDifferences()
        if has_code and route in ("auto", "script"):
            known = (
                catalog
                if isinstance(catalog, Catalog)
                else knowledge_for(Path(catalog) if catalog else None, config)
            )
            differences = KnownDifferences(
                trap_patterns(shipped_tables() + config.tables, known), frozenset(_differing_apis(known))
            )
        return cls(folder, route, differences, criteria, tuple(config.tables.rewrites), wishes.unguarded)
