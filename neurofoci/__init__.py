"""The science of neurofoci. `Regions`, `Focus` and `Deviations` each run a whole analysis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from neurofoci.deviations.analysis import Deviations
    from neurofoci.focus.analysis import Focus
    from neurofoci.regions.analysis import Regions

__all__ = ["Deviations", "Focus", "Regions"]
__version__ = "0.3.0"


def __getattr__(name: str) -> Any:
    """The estimators are imported on first use, so that the commands start quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'neurofoci' has no attribute {name!r}")
    return getattr(import_module(f"neurofoci.{name.lower()}.analysis"), name)
