"""The words for the catalog's records, which pages and the terminal share."""
