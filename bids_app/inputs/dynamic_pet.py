"""Which frames of a PET scan in a template space make its one image."""

import numpy as np

from bids_app.inputs.scan import Scan
from bids_app.settings import Settings
from neurofoci.imaging.nifti import read_header
from neurofoci.preprocess.frames import frame_weights


def static_weights(scan: Scan, settings: Settings) -> list[float]:
    """How to average a dynamic PET image; nothing for a single volume."""
    if scan.modality != "pet" or (n_frames := read_header(scan.path).n_volumes) == 1:
        return []
    frames = frame_weights(
        scan.path, scan.metadata, n_frames, settings.preprocessing.pet_window_min
    )
    return np.bincount(frames.used, frames.weights, n_frames).tolist()
