import pytest
from bs4 import BeautifulSoup

from scriptref.render.book import render_pages
from scriptref.render.outline import outline
from scriptref.render.reference import Reference
from scriptref.render.templating import Templates


@pytest.fixture(scope="session")
def reference_of():
    templates = Templates()
    return lambda catalog: Reference(catalog, templates, "Title")


@pytest.fixture(scope="session")
def book_of(reference_of):
    def render(catalog):
        reference = reference_of(catalog)
        return render_pages(reference, outline(reference))

    return render


@pytest.fixture(scope="session")
def reference(reference_of, small_catalog):
    return reference_of(small_catalog)


@pytest.fixture(scope="session")
def book(book_of, small_catalog):
    return book_of(small_catalog)


@pytest.fixture(scope="session")
def words():
    """What a reader sees of some HTML."""
    return lambda html: " ".join(BeautifulSoup(html, "html.parser").text.split())
