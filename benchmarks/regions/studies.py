"""Each kind of study through `Regions`, on real maps with a planted loss and with none.

    python -m benchmarks.regions.studies --data DIR [--cohorts N]

The maps are averaged to 6 mm. Age and sex are removed. A quarter as many cohorts have the loss.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import planted
from benchmarks.common.planted import Maps
from neurofoci import Regions
from neurofoci.imaging.grid import Array
from neurofoci.imaging.nifti import to_image
from neurofoci.imaging.smoothing import smooth

FIRST_SEED, N_PEOPLE, LOSS, N_LOCAL = 7000, 80, 0.25, 20
IS_PATIENT = np.arange(N_PEOPLE) % 2 == 0
Generator = np.random.Generator


def images(maps: Maps) -> list[Any]:
    return [to_image(image, maps.grid) for image in maps.images]


def fit(kind: Any, imgs: Any, y: Array, maps: Maps) -> Regions:
    return Regions(kind).fit(imgs, y, maps.people[["age", "sex"]])


def numeric(maps: Maps, other: Maps, loss: Array, rng: Generator) -> Regions:
    burden = rng.uniform(0, 2, N_PEOPLE)
    score = 30 - 5 * burden - 0.1 * maps.people["age"].to_numpy() + rng.normal(0, 1, N_PEOPLE)
    return fit("GM", images(planted.plant(maps, loss, burden, rng)), score, maps)


def signed(maps: Maps, other: Maps, loss: Array, rng: Generator) -> Regions:
    """Differences from the mean of other people, as in a map of a contrast."""
    values = planted.plant(maps, loss, IS_PATIENT, rng).images - other.images.mean(axis=0)
    return fit("contrast", images(replace(maps, images=values)), IS_PATIENT, maps)


def joint(maps: Maps, other: Maps, loss: Array, rng: Generator) -> Regions:
    """The second kind of map is other people's grey matter, with the same loss."""
    both = [images(planted.plant(one, loss, IS_PATIENT, rng)) for one in (maps, other)]
    return fit(["GM", "other"], both, IS_PATIENT, maps)


def change(maps: Maps, other: Maps, loss: Array, rng: Generator) -> Regions:
    """A tenth of the loss. The noise of a second scan is a tenth of the gap between two people."""
    noise = 0.1 * (other.images - other.images.mean(axis=0))
    later = planted.plant(replace(maps, images=maps.images + noise), 0.1 * loss, IS_PATIENT, rng)
    return fit("GM", list(zip(images(maps), images(later), strict=True)), IS_PATIENT, maps)


def study(kind: Callable[..., Regions], everyone: Maps, seed: int, size: float) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    drawn = planted.draw(everyone, 2 * N_PEOPLE, rng)
    maps, other = drawn.take(np.arange(N_PEOPLE)), drawn.take(N_PEOPLE + np.arange(N_PEOPLE))
    shape = planted.loss_shape(maps, "wide", rng)
    found = kind(maps, other, size * shape, rng)
    mask = found.stable_mask_img_.get_fdata() > 0
    return {
        "a stable voxel": mask[shape > 0.25].any() if size else mask.any(),
        "held-out": found.metrics_.get("r", found.metrics_.get("balanced_accuracy")),
    }


def new_scanner(everyone: Maps, seed: int) -> dict[str, float]:
    """Specificity in new controls: as they are, and under a 10% gain and a smooth 5% field."""
    rng = np.random.default_rng(seed)
    drawn = planted.draw(everyone, len(everyone.people), rng)
    drawn.people["site"] = rng.choice(["A", "B"], len(drawn.people))
    maps, new = drawn.take(np.arange(N_PEOPLE)), drawn.take(np.arange(N_PEOPLE, len(drawn.people)))
    maps = planted.plant(maps, 0.12 * planted.loss_shape(maps, "lobe", rng), IS_PATIENT, rng)
    columns, new.people["site"] = ["age", "sex", "site"], "C"
    model = Regions().fit(images(maps), IS_PATIENT, maps.people[columns])
    field = smooth(rng.standard_normal(new.grid.shape), new.grid, 60)
    moved = replace(new, images=0.9 * new.images * (1 + 0.05 * field / field.std()))
    local = np.arange(len(new.people)) < N_LOCAL
    before = model.predict(images(new), new.people[columns])
    after = model.predict(images(moved), new.people[columns], local_controls=local)
    same, adapted = 1 - before[~local].mean(), 1 - after[~local].mean()
    return {"same scanner": same, "adapted": adapted, "within 5 points": adapted >= same - 0.05}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds ixi-gm")
    parser.add_argument("--cohorts", type=int, default=80)
    args = parser.parse_args()
    everyone = planted.read_ixi(args.data, 3)
    null, with_loss = (FIRST_SEED + np.arange(n) for n in (args.cohorts, args.cohorts // 4))
    for number, kind in enumerate([numeric, signed, joint, change]):
        for size, seeds in [(0, null), (LOSS, with_loss)]:
            found = pd.DataFrame(study(kind, everyone, 1000 * number + s, size) for s in seeds)
            means = found.mean().round(3).to_dict()
            print(f"{kind.__name__}, loss {size}, {len(found)} cohorts: {means}", flush=True)
    found = pd.DataFrame(new_scanner(everyone, seed) for seed in with_loss)
    print(f"new scanner, {len(found)} cohorts: {found.mean().round(3).to_dict()}")


if __name__ == "__main__":
    main()
