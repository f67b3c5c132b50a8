"""From the text of an error to the catalog's entries about it."""
