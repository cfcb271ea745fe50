"""The link from a participant's page to the group's, which is there only while that page is.

Participants are often drawn long before the group. Changing one line spares drawing them again.
"""

from collections.abc import Iterable
from pathlib import Path

from bids_app.engine.publishing import publish

_PLACE = b"<!-- group -->"  # as participant.html has it
_LINK = b'<a class="up" href="group.html">Group report</a>'
_HEAD_BYTES = 64_000  # the styles and the bar of links


def update_group_links(output_dir: Path, pages: Iterable[Path]) -> None:
    old, new = (_PLACE, _LINK) if (output_dir / "group.html").is_file() else (_LINK, _PLACE)
    for page in filter(Path.is_file, pages):
        with page.open("rb") as file:
            if old not in (head := file.read(_HEAD_BYTES)):
                continue
            content = head.replace(old, new, 1) + file.read()
        publish(output_dir, {page.name: content})
