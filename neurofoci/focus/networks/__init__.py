"""The two small neural networks that read time courses, as one folder holds them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from neurofoci.focus.networks.rhythm import RhythmNetwork
from neurofoci.focus.networks.spikes import SpikeNetwork

SHIPPED = Path(__file__).parents[1] / "models"
_RHYTHM, _SPIKES = "rhythm.npz", "spikes.npz"


@dataclass(frozen=True)
class Networks:
    rhythm: RhythmNetwork
    spikes: SpikeNetwork

    def save(self, folder: Path) -> None:
        self.rhythm.save(folder / _RHYTHM)
        self.spikes.save(folder / _SPIKES)


@cache
def shipped_networks() -> Networks:
    return Networks(RhythmNetwork.load(SHIPPED / _RHYTHM), SpikeNetwork.load(SHIPPED / _SPIKES))
