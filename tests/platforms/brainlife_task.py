"""A task as brainlife lays it out: inputs under bare names, in folders beside the task's own."""

import json
import shutil

import pandas as pd

from neurofoci.imaging.template import SPACE
from tests.platforms.running import STEM

BY_NAME = {f"{STEM}_participants.tsv": None}  # it names the input files


class Task:
    def __init__(self, root):
        self.folder = root / "task"
        self.folder.mkdir()
        self.config = {"_inputs": [], "_tid": 1}

    def add(self, key, source, name, **meta):
        subdir = f"object{len(self.config['_inputs']):03}"
        (folder := self.folder.parent / "staging" / subdir).mkdir(parents=True)
        shutil.copy(source, folder / name)
        self.config["_inputs"].append({"id": key, "keys": [key], "subdir": subdir, "meta": meta})
        return f"../staging/{subdir}/{name}"

    def add_cohort(self, cohort):
        people = pd.read_csv(cohort / "participants.tsv", sep="\t").sample(frac=1, random_state=0)
        self.config |= {"contrast": "AD:CN", "space": SPACE, "gm": []}
        for meta in people.to_dict("records"):
            person = meta.pop("participant_id")
            image = next((cohort / person).rglob("*_probseg.nii.gz"))
            self.config["gm"].append(self.add("gm", image, "gm.nii.gz", subject=person[4:], **meta))
            self.config["_inputs"][-1]["tags"] = ["modulated"]

    def add_run(self, runs):
        func = runs / "sub-01" / "func"
        meta = json.loads(next(func.glob("*_bold.json")).read_text())
        meta |= {"subject": "01", "datatype": "func", "task": "rest", "space": SPACE}
        for key, ending, name in [
            ("bold", "bold.nii.gz", "bold.nii.gz"),
            ("mask", "mask.nii.gz", "mask.nii.gz"),
            ("confounds", "timeseries.tsv", "regressors.tsv"),
        ]:
            self.config[key] = self.add(key, next(func.glob(f"*_{ending}")), name, **meta)

    def save(self):
        (self.folder / "config.json").write_text(json.dumps(self.config))
        return self.folder / "config.json"

    def product(self):
        return json.loads((self.folder / "product.json").read_text())["brainlife"]
