"""A Sphinx extension that makes the README the front page, with the sidebar of `site_contents`.

So the pages need no directive, which would show as noise in the repository.
"""

import shutil
from collections.abc import Iterator

from sphinx.application import Sphinx
from sphinx.util.matching import patfilter


def _toctrees(contents: dict[str, list[str]], pages: set[str]) -> Iterator[str]:
    unplaced = set(pages)
    for caption, patterns in contents.items():
        entries = []
        for pattern in patterns:
            entries += sorted(patfilter(unplaced, pattern))
            unplaced -= set(entries)
        if entries:
            yield "\n".join(["```{toctree}", ":hidden:", f':caption: "{caption}"', *entries, "```"])


def _add_contents(app: Sphinx, page: str, source: list[str]) -> None:
    if page == app.config.root_doc:
        toctrees = _toctrees(app.config.site_contents, app.env.found_docs - {page})
        source[0] = "\n\n".join([source[0], *toctrees])


def _write_index(app: Sphinx, failure: Exception | None) -> None:
    if failure is None and app.builder.format == "html":
        shutil.copy(app.outdir / f"{app.config.root_doc}.html", app.outdir / "index.html")


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_config_value("site_contents", {}, "env")
    app.connect("source-read", _add_contents)
    app.connect("build-finished", _write_index)
    return {"parallel_read_safe": True}
