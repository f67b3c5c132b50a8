name: Release history

# Measures every release again, and leaves the new history.jsonl as an artifact to review and commit.
on: workflow_dispatch

permissions:
  contents: read

env:
  # Each job has one nox session. pip prefers this index's 2.13.0+cpu to PyPI's 2.13.0, which brings CUDA.
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  measure:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        torch:
          [
            2.0.0, 2.1.2, 2.2.2, 2.3.1, 2.4.1, 2.5.1, 2.6.0, 2.7.1, 2.8.0,
            2.9.1, 2.10.0, 2.11.0, 2.12.1, 2.13.0, 2.14.1, 2.15.0, 2.16.0,
          ]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install nox
      - run: nox -s release -- ${{ matrix.torch }}
      - uses: actions/upload-artifact@v7
        with:
          name: catalog-${{ matrix.torch }}
          path: build/releases/${{ matrix.torch }}.json

  merge:
    needs: measure
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v8
        with:
          pattern: catalog-*
          path: build/releases
          merge-multiple: true
      - run: pip install nox
      - run: nox -s release -- build/releases/*.json
      - uses: actions/upload-artifact@v7
        with:
          name: history
          path: generator/scriptref/catalog/history/history.jsonl
