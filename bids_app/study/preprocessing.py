"""A study's raw scans, taken to the template."""

from collections.abc import Sequence

from bids_app.engine.runner import Runner
from bids_app.inputs.scan import Scan


def to_template(
    visits: Sequence[tuple[Scan, ...]], runner: Runner
) -> tuple[dict[Scan, Scan], dict[Scan, str]]:
    """Each raw scan's derivative, or why it has none. A person's two sessions go together."""
    if not (
        raw := [scans for scans in dict.fromkeys(visits) if not all(scan.space for scan in scans)]
    ):
        return {}, {}
    from bids_app.preprocess import stage  # only now, since it loads ITK

    if len(raw[0]) == 1:
        return stage.preprocess([scan for (scan,) in raw], runner)
    return stage.preprocess_pairs([(first, second) for first, second in raw], runner)
