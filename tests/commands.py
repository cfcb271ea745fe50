"""Running the commands as a user would, and reading what they wrote."""

import json
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import pandas as pd

from bids_app.cli import main, tools


def neurofoci(*arguments):
    return main.main([*map(str, arguments), "--nprocs", "1"])


def tool(*arguments):
    return tools.main(list(map(str, arguments)))


def file_of(output_dir, ending, person="sub-01"):
    (path,) = (output_dir / person).rglob(f"*_{ending}")
    return path


def analysis_page(output_dir, pattern="*"):
    """The page of the one regions analysis whose name fits."""
    (path,) = output_dir.glob(f"group_{pattern}.html")
    return path


def verdict(output_dir, person="sub-01"):
    return json.loads(file_of(output_dir, "desc-focus_metrics.json", person).read_text())


def components(output_dir, person="sub-01"):
    path = file_of(output_dir, "desc-ica_metrics.tsv", person)
    return pd.read_csv(path, sep="\t", index_col="component")


def voxels(output_dir, ending, person="sub-01"):
    return nib.load(file_of(output_dir, ending, person)).get_fdata()


def validator_errors(output_dir):
    command = [Path(sys.executable).with_name("bids-validator-deno"), output_dir, "--format=json"]
    issues = json.loads(subprocess.run(command, capture_output=True).stdout)["issues"]["issues"]
    return [issue for issue in issues if issue["severity"] == "error"]
