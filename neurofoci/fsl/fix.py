"""FIX, as pyfix or FIX 1.06: the folder that it expects, classifying, cleaning and training."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
from nibabel.affines import from_matvec

from neurofoci.errors import MissingInputError, UsageError
from neurofoci.focus.preparation import PreparedRun
from neurofoci.fsl.labels import Labels, read_labels
from neurofoci.fsl.melodic import baseline, write_input
from neurofoci.fsl.programs import Call, call, locate, version_in
from neurofoci.imaging.grid import Array, Grid, Volume, unmask
from neurofoci.imaging.nifti import write_volume
from neurofoci.imaging.template import template_on

CLEANED = "filtered_func_data_clean.nii.gz"
HAND_LABELS = "hand_labels_noise.txt"
_FEATURE_PROGRAMS = ("fast", "flirt", "convert_xfm", "fslmaths", "fslstats", "smoothest")
_MODEL_NAME = r"\b(?:Standard|UKBiobank|[A-Z][A-Za-z0-9]*_\w*[a-z0-9]\w*)\b"
# FIX's own masks lie on the grid of FSL's 2 mm template, so reg/standard must too.
_STANDARD = Grid.from_stored((91, 109, 91), from_matvec(np.diag([-2.0, 2, 2]), [90, -126, -72]))


@dataclass(frozen=True)
class Installation:
    """The `fix` on PATH."""

    path: Path
    usage: str

    @classmethod
    def find(cls) -> Self:
        """It is checked for all that its features need."""
        path = locate("fix", "use --denoise builtin, the default")
        fsl_dir = os.environ.get("FSLDIR", "")
        if not (fsl_dir and Path(fsl_dir).is_dir()):
            state = f"{fsl_dir}, and no folder" if fsl_dir else "not set"
            raise MissingInputError(
                f"FIX needs FSLDIR, which is {state}. Set it to FSL's folder, or use --denoise "
                "builtin, the default."
            )
        with TemporaryDirectory() as folder:  # pyfix writes a log wherever it runs
            found = cls(Path(path), call("fix", "-h", folder=Path(folder)).output)
        found._require_programs(Path(fsl_dir))
        return found

    def _require_programs(self, fsl_dir: Path) -> None:
        folders = [fsl_dir / "bin", fsl_dir / "share/fsl/bin", os.environ["PATH"]]
        search_path = os.pathsep.join(map(str, folders))
        needed = [*_FEATURE_PROGRAMS, "fsl-cluster" if self.is_pyfix else "cluster"]
        if missing := [name for name in needed if not shutil.which(name, path=search_path)]:
            raise MissingInputError(
                f"FIX needs FSL's {', '.join(missing)}, which is neither in {fsl_dir / 'bin'} nor "
                "on PATH. Install the whole of FSL, or use --denoise builtin, the default."
            )

    @property
    def is_pyfix(self) -> bool:
        return "pyfix" in self.usage.lower() or "rdata" not in self.usage.lower()

    @property
    def name(self) -> str:
        return f"{'pyfix' if self.is_pyfix else 'FIX'} {version_in(self.usage)}"

    @property
    def model_extension(self) -> str:
        return ".pyfix_model" if self.is_pyfix else ".RData"

    def resolve_model(self, model: str) -> str:
        """A model file's absolute path, or the name of one that pyfix has built in."""
        shipped = self.path.resolve().parent / "training_files" / f"{model}{self.model_extension}"
        path = next((path for path in (Path(model), shipped) if path.is_file()), None)
        if path is None and self.is_pyfix and model in re.findall(_MODEL_NAME, self.usage):
            return model
        if path is None:
            raise MissingInputError(
                f"The FIX model {model} is neither a file nor one that comes with {self.name}. "
                "Check --fix-model; `fix -h` names pyfix's own."
            )
        if path.suffix != self.model_extension:
            raise UsageError(
                f"{path}: {self.name} takes {self.model_extension} models. Give one of that kind; "
                "pyfix's `convert_fix_model` converts .RData."
            )
        return str(path.absolute())


def write_run_folder(folder: Path, run: PreparedRun, motion: Array, anatomy: Volume) -> None:
    """All of FIX's folder but the decomposition. `anatomy` is a brain in the run's own space."""
    for name in ("mc", "reg"):
        (folder / name).mkdir(parents=True)
    write_input(run, folder)
    mean = unmask(baseline(run), run.mask)
    write_volume(folder / "mean_func.nii.gz", mean, run.grid)
    write_volume(folder / "reg/example_func.nii.gz", mean, run.grid)
    write_volume(folder / "reg/highres.nii.gz", anatomy.data, anatomy.grid)
    write_volume(folder / "reg/standard.nii.gz", 8000 * template_on(_STANDARD, "t1"), _STANDARD)
    grids = {"example_func": run.grid, "highres": anatomy.grid, "standard": _STANDARD}
    for source, reference in permutations(grids, 2):
        matrix = flirt_matrix(grids[source], grids[reference])
        np.savetxt(folder / f"reg/{source}2{reference}.mat", matrix, "%.8f")
    np.savetxt(folder / "mc/prefiltered_func_data_mcf.par", np.roll(motion, 3, axis=1), "%.8g")


def flirt_matrix(source: Grid, reference: Grid) -> Array:
    """FSL's matrix between two aligned images. It maps scaled voxels, so it is seldom identity."""
    return _world_to_fsl(reference) @ np.linalg.inv(_world_to_fsl(source))


def _world_to_fsl(grid: Grid) -> Array:
    affine = grid.stored_affine
    scaling = np.diag([*np.linalg.norm(affine[:3, :3], axis=0), 1])
    if np.linalg.det(affine) > 0:
        n_x = grid.stored_shape[0]
        scaling[0] = -scaling[0, 0], 0, 0, (n_x - 1) * scaling[0, 0]
    return scaling @ np.linalg.inv(affine)


def extract_features(folder: Path) -> Call:
    done = call("fix", "-f", folder.name, folder=folder.parent)
    done.require(folder / "fix/features.csv")
    return done


def classify(folder: Path, model: str, threshold: int) -> tuple[Labels, Call]:
    """Label the components of a fresh folder whose features are extracted."""
    if Path(model).is_absolute():  # under a plain name, whatever the user's path holds
        model = Path(shutil.copyfile(model, folder.parent / f"model{Path(model).suffix}")).name
    done = call("fix", "-c", folder.name, model, str(threshold), folder=folder.parent)
    pattern = f"fix4melview_*_thr{threshold}.txt"
    done.require(path := next(folder.glob(pattern), folder / pattern))
    return read_labels(path), done


def clean(folder: Path, labels: Labels) -> Call:
    done = call("fix", "-a", f"{folder.name}/{labels.path.name}", folder=folder.parent)
    done.require(folder / CLEANED)
    return done


def train(folders: Sequence[Path], extension: str, leave_one_out: bool) -> tuple[Path, Call]:
    """Train on folders that lie side by side, each with its features and `HAND_LABELS`."""
    parent, options = folders[0].parent, ["-l"] if leave_one_out else []
    done = call("fix", "-t", "model", *options, *(path.name for path in folders), folder=parent)
    done.require(parent / f"model{extension}")
    return parent / f"model{extension}", done
