"""The names of the pages, which all lie at the top of the output folder."""

GROUP = "group"
_ANALYSIS = f"{GROUP}_"


def analysis_page(stem: str) -> str:
    """The page of the analysis whose files in the group's folder start with `stem`."""
    return _ANALYSIS + stem


def analysis_of(name: str) -> str | None:
    """The inverse of `analysis_page`; None for any other page."""
    return name.removeprefix(_ANALYSIS) if name.startswith(_ANALYSIS) else None


def folder_of(name: str) -> str:
    """The folder that holds a page's results and its figures."""
    return GROUP if analysis_of(name) else name
