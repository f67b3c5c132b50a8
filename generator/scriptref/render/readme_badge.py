"""The image that a library can put in its README."""

from scriptref.render.reference import Reference

BADGE_FILE = "torchscript-badge.svg"
_COLOURS = ((0.9, "#2e7d32"), (0.5, "#9a6700"), (0.0, "#c62828"))
_PIXELS_PER_LETTER = 6.4


def readme_badge(reference: Reference) -> bytes | None:
    """It counts the library's functions and modules that were run, and have no known trap."""
    apis = [each.api for each in reference.library_apis if each.api.kind in ("function", "module")]
    apis = [each for each in apis if not each.namespace.startswith("torch.ops.")]
    if not apis:
        return None
    working = sum(each.usable and each.evidence == "run" and each.weight != "trap" for each in apis)
    text = f"{working:,} of {len(apis):,} verified"
    colour = next(colour for share, colour in _COLOURS if working >= share * len(apis))
    width = round(len(text) * _PIXELS_PER_LETTER)
    return reference.render("readme-badge.html", text=text, colour=colour, width=width).encode()
