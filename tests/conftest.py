import os
import subprocess
import sys

import pytest
from hypothesis import settings

from scriptref import pipeline
from scriptref.catalog import loads
from scriptref.tables.config import load_config

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache_home(tmp_path_factory):
    """One empty cache for the run, so the catalog is built once and the user's cache is left alone."""
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        yield folder


@pytest.fixture(scope="session")
def generated(cache_home, tmp_path_factory):
    return pipeline.generate(load_config(folder=tmp_path_factory.mktemp("empty")))


@pytest.fixture(scope="session")
def catalog(generated):
    return loads(generated.data)


@pytest.fixture(scope="session")
def catalog_file(generated, tmp_path_factory):
    path = tmp_path_factory.mktemp("catalog") / "supported-ops.json"
    path.write_bytes(generated.data)
    return path


@pytest.fixture
def scriptref(tmp_path):
    """Run the command in a new process, in the test's own folder."""

    def run(*arguments, cwd=tmp_path, env=None):
        command = [sys.executable, "-m", "scriptref", *map(str, arguments)]
        return subprocess.run(command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True)

    return run
