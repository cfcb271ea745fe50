import json
import re
import shlex

from bids_app.cli.parser import parse_settings
from tests.platforms.running import REPOSITORY, results, run

DESCRIPTOR = REPOSITORY / "neurofoci.json"


def test_the_descriptor_is_up_to_date():
    fix = "Run: neurofoci --bids-exec-spec > neurofoci.json"
    assert run("neurofoci", "--bids-exec-spec") == DESCRIPTOR.read_text(), fix


def test_the_descriptor_is_valid_and_has_every_option_of_the_help():
    assert run("bosh", "validate", DESCRIPTOR).strip() == "OK"
    in_help = re.findall(r"^  (?:-\w, )?(--[\w-]+)", run("neurofoci", "--help"), re.MULTILINE)
    inputs = json.loads(DESCRIPTOR.read_text())["inputs"]
    flags = [item["command-line-flag"] for item in inputs if item.get("optional")]
    assert sorted(in_help) == sorted([*flags, "--bids-exec-spec"])


def test_an_invocation_reaches_the_settings_unchanged(tmp_path):
    invocation = {
        "InputDataset": str(tmp_path),
        "OutputLocation": str(tmp_path / "it's here"),
        "AnalysisLevel": "group",
        "SubjectLabel": ["01", "02"],
        "Contrast": ["early AD:CN", "MCI:CN"],
        "Fwhm": 6.5,
        "PetWindow": [30, 60],
        "Permutations": 99,
        "DropIncomplete": True,
        "DryRun": False,
    }
    text = run("bosh", "exec", "simulate", DESCRIPTOR, "-i", json.dumps(invocation), HOME=tmp_path)
    settings = parse_settings(shlex.split(text.strip().splitlines()[-1])[1:])
    assert settings.output_dir == tmp_path / "it's here"
    assert settings.inputs.participants == ("01", "02")
    assert settings.study.contrasts == ("early AD:CN", "MCI:CN")
    assert (settings.analysis.fwhm_mm, settings.regions.permutations) == (6.5, 99)
    assert settings.preprocessing.pet_window_min == (30, 60)
    assert settings.study.drop_incomplete
    assert not settings.execution.dry_run


def test_bosh_runs_an_analysis(cohort, local_regions, tmp_path):
    invocation = {
        "InputDataset": str(cohort),
        "OutputLocation": "out",
        "AnalysisLevel": "group",
        "Contrast": ["AD:CN"],
    }
    launch = ["bosh", "exec", "launch", "--skip-data-collection", DESCRIPTOR]
    text = run(*launch, json.dumps(invocation), cwd=tmp_path, HOME=tmp_path)
    assert "out (Results, Required)" in text
    assert results(tmp_path / "out") == results(local_regions)
