from pathlib import Path

import pytest

from bids_app.focus.results.runs import RunResult
from bids_app.focus.training.epileptic_components import _from_table
from neurofoci.errors import InputError
from tests.trees import write

RUNS = [RunResult(Path(f"sub-01_task-a_run-0{n}_space-MNI")) for n in (1, 2)]


def test_a_label_reaches_only_the_run_that_its_row_names(tmp_path):
    table = write(tmp_path / "labels.csv", "participant_id,Run,component\n01,run-1,\n01,2.0,7\n")
    assert _from_table(table, RUNS) == {RUNS[0]: set(), RUNS[1]: {7}}
    assert _from_table(write(table, "participant_id,Run,component\n01,1,\n"), RUNS) == {
        RUNS[0]: set()
    }


@pytest.mark.parametrize("run", ["2", "second"])
def test_a_label_for_another_run_is_not_given_to_the_only_one(tmp_path, run):
    table = write(tmp_path / "labels.csv", f"participant_id,run,component\n01,{run},7\n")
    with pytest.raises(InputError, match="line 2: say in a column `run`"):
        _from_table(table, RUNS[:1])
