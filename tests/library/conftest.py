import shutil
from pathlib import Path

import pytest

from scriptref import pipeline
from scriptref.catalog import loads
from scriptref.config.settings import load_config

collect_ignore = ["shop"]


@pytest.fixture(scope="session")
def shop_folder(tmp_path_factory, cache_home):
    return Path(
        shutil.copytree(Path(__file__).with_name("shop"), tmp_path_factory.mktemp("library") / "shop")
    )


@pytest.fixture(scope="session")
def shop_catalog(shop_folder):
    return loads(pipeline.generate(load_config(folder=shop_folder)).data)


@pytest.fixture(scope="session")
def shop(shop_catalog):
    return {name.removeprefix("shop."): api for name, api in shop_catalog.apis.items()}
