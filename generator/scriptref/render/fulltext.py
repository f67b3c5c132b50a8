"""The words of some HTML, for Sphinx's own search."""

import re
from html import unescape

# Names are found as objects, and a probe says nothing that its entry doesn't.
_NOT_TEXT = re.compile(
    r'<(?:a href="@entry/[^>]*>(?:<code>)?[^<]*'
    r'|pre class="sr-signature">[^<(]*'
    r'|details class="sr-probes">.*?</details>|form .*?</form>|(?:no)?script.*?</(?:no)?script>|[^>]*>)',
    re.DOTALL,
)
_WORD = re.compile(r"[^\W\d]\w+")


def searchable_words(html: str) -> str:
    """Each word once: Sphinx stems every word that it is given, in Python."""
    chunks = set(_NOT_TEXT.sub(" ", html.replace("<wbr>", "")).split())
    return " ".join(sorted(set(_WORD.findall(unescape(" ".join(chunks))))))
