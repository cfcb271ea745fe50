"""One page in the making: its figures, its embedded volumes and the works that it cites."""

import base64
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined, UndefinedError
from markupsafe import Markup

from bids_app.engine.derivative import analysed_by
from bids_app.reports import wording
from bids_app.reports.chart import Chart
from bids_app.reports.colours import RAMPS
from bids_app.reports.cuts import TEMPLATE_BOX
from bids_app.reports.packing import Packed, pack_template
from bids_app.reports.page_names import folder_of
from bids_app.reports.references import Bibliography
from neurofoci import __version__

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Figure:
    """`path` is its file under the output folder."""

    html: Markup
    path: str


@dataclass(frozen=True)
class Section:
    """What one analysis supplies to a participant's page.

    Attributes
    ----------
    template : it defines four macros, which each take `content`: `answer` for the top of the page,
        `links` for its bar, `body` and `methods`.
    scripts : the files of reports/static that it needs, besides those of every page.
    """

    template: str
    content: Any
    scripts: tuple[str, ...] = ()


class Page:
    """`name` is that of its file: "group", an analysis's page, or a participant's id."""

    def __init__(self, output_dir: Path, name: str) -> None:
        self.output_dir, self.name = output_dir, name
        self._files: dict[str, bytes] = {}
        self._underlays: dict[str, Packed] = {}

    def picture(self, file_stem: str, png: bytes, description: str) -> Figure:
        path = self._save(f"{file_stem}.png", png)
        source = Markup("data:image/png;base64," + base64.b64encode(png).decode())
        return Figure(Markup('<img src="{}" alt="{}">').format(source, description), path)

    def charts(self, stem: str, charts: Mapping[str, Chart]) -> dict[str, Figure]:
        svgs = {name: chart.svg() for name, chart in charts.items()}
        return {
            name: Figure(Markup(svg), self._save(f"{stem}_desc-{name}.svg", svg.encode()))
            for name, svg in svgs.items()
        }

    def underlays(self, own: Mapping[str, Packed], template_first: bool) -> list[dict[str, str]]:
        """A viewer's choice of backgrounds, by title. Equal ones are embedded once."""
        template = {"Template": pack_template()}
        choices = []
        for title, packed in (
            {**template, **own} if template_first else {**own, **template}
        ).items():
            known = (key for key, other in self._underlays.items() if other == packed)
            key = next(known, str(len(self._underlays)))
            self._underlays[key] = packed
            choices.append({"title": title, "key": key})
        return choices

    def finish(self, template: str, **content: Any) -> dict[str, bytes]:
        """Every file of this page by its path under the output folder, the page itself last."""
        shared = {
            "underlays": self._underlays,
            "box": asdict(TEMPLATE_BOX),
            "ramps": {
                name: ramp.colours.round().astype(int).tolist() for name, ramp in RAMPS.items()
            },
        }
        content |= {"shared": shared, "cite": Bibliography(), "drawn_by": __version__}
        content["version"] = analysed_by(self.output_dir)
        try:
            html = _environment().get_template(template).render(content)
        except UndefinedError as error:  # an entry that the results lack
            raise LookupError(error.message) from error
        return self._files | {f"{self.name}.html": html.encode()}

    def save_json(self, path: str, content: dict[str, Any]) -> None:
        """A record that is published together with the page."""
        self._files[path] = (json.dumps(content, indent=2, allow_nan=False) + "\n").encode()

    def link(self, participant_id: str) -> str | None:
        """A participant's page, if there is one."""
        name = f"{participant_id}.html"
        return name if (self.output_dir / name).is_file() else None

    def _save(self, file_name: str, content: bytes) -> str:
        path = f"{folder_of(self.name)}/figures/{file_name}"
        self._files[path] = content
        return path


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """A table's rows for a template, with None for a missing cell."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(sorted(_HERE.parent.glob("**/templates"))),
        autoescape=True,
        undefined=StrictUndefined,
        extensions=["jinja2.ext.do"],
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= wording.FILTERS
    environment.globals["static"] = lambda name: Markup(
        (_HERE / "static" / name).read_text("utf-8")
    )
    return environment
