"""A row of the table of targets."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Row:
    what: str
    target: str
    ours: str
    peer: str = ""
    ratio: float | None = None
    met: bool | None = None

    def __str__(self) -> str:
        ratio = "" if self.ratio is None else f"{self.ratio:,.{2 if self.ratio < 10 else 0}f}×"
        met = "" if self.met is None else "yes" if self.met else "**no**"
        return f"| {self.what} | {self.target} | {self.ours} | {self.peer} | {ratio} | {met} |"


def faster(what: str, times: float, ours_s: float, peer: str, peer_s: float) -> Row:
    ratio, against = peer_s / ours_s, f"{peer}: {peer_s:.3g} s"
    return Row(what, f"≥ {times}× faster", f"{ours_s:.3g} s", against, ratio, ratio >= times)


def benchmark(name: str) -> Any:
    """Imported late: the peers' libraries would count in the memory of the commands before."""
    return import_module(f"benchmarks.{name}")
