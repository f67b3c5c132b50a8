"""Write the table of what torch refuses in the namespaces that library.toml marks `recorded`."""

from pathlib import Path

import tomlkit

from scriptref import pipeline
from scriptref.config.reading import DATA
from scriptref.config.settings import Config
from scriptref.config.tables import shipped_tables
from scriptref.versions import release_of

HEAD = "# Refusals that a build takes on trust, and a test replays. Written by tools/record_refusals.py."


def main() -> None:
    path = DATA / "refusals-audited.toml"
    path.write_text("")
    catalog = pipeline.catalog_for(None, Config(Path("scriptref.toml")))
    recorded = {row.name for row in shipped_tables().library if row.recorded}
    refused = {
        name: [api.probe, api.message]
        for name, api in catalog.apis.items()
        if api.namespace in recorded and api.status == "unsupported"
    }
    release = release_of(catalog.torch_version)
    row = {"since": release, "until": release, "refused": refused}
    path.write_text(f"{HEAD}\n\n{tomlkit.dumps({'refusals': [row]})}")


if __name__ == "__main__":
    main()
