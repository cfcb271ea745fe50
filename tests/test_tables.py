import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurofoci.confounds import MOTION_COLUMNS, read_confounds
from neurofoci.errors import InputError
from neurofoci.tables import numbers, read_json, read_table, read_text, write_json, write_table

words = st.text("abcXYZé ,;'\"", min_size=1, max_size=8).map(lambda text: f"w{text}w")


@given(
    rows=st.lists(st.tuples(words, st.integers(-9999, 9999)), min_size=1, max_size=6),
    separator=st.sampled_from("\t;,|"),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from([[], [["Memory clinic, 2024"], []], [["Export", "", ""]]]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    decimal=st.sampled_from(".,"),
    padding=st.sampled_from(["", " "]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_table_reads_the_same_however_a_spreadsheet_saved_it(
    tmp_path_factory, rows, separator, newline, title, encoding, decimal, padding, quoting
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting)
    writer.writerows([*title, ["Participant ID", "score", ""]])
    for name, hundredths in rows:
        score = f"{hundredths / 100:.2f}".replace(".", decimal)
        writer.writerows([[padding + name + padding, score + padding, ""], ["", "", ""]])
    path = tmp_path_factory.mktemp("tables") / "table.tsv"
    path.write_bytes(text.getvalue().encode(encoding))

    table = read_table(path, ["participant_id"])

    assert list(table) == ["participant_id", "score"]
    assert list(table["participant_id"]) == [name for name, _ in rows]
    assert list(numbers(table["score"], path)) == [hundredths / 100 for _, hundredths in rows]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_lone_symbol_is_never_misread(tmp_path, encoding):
    """By its own defaults, charset-normalizer takes the UTF-8 of several for Windows-1252."""
    path = tmp_path / "table.tsv"
    for symbol in bytes([0x80, 0x92, 0x96, *range(0xA0, 0x100)]).decode("cp1252"):
        for text in (symbol, f"{symbol}3\tid\n1\t2", f"id\tage\n{'a' * 3000}\t{symbol}3\n"):
            path.write_bytes(text.encode(encoding))
            assert read_text(path) == text


def test_a_dash_is_missing_unless_it_is_kept(tmp_path):
    (path := tmp_path / "table.tsv").write_text("id\tamyloid\na\t+\nb\t-\nc\tn/a\nd\n")
    assert list(read_table(path)["amyloid"]) == ["+", None, None, None]
    assert list(read_table(path, keep=["-"])["amyloid"]) == ["+", "-", None, None]


@given(st.text(max_size=60))
def test_any_text_is_read_or_refused_with_its_name(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("tables") / "odd.tsv"
    path.write_bytes(f"id\tage\n{text}".encode())
    try:
        assert "id" in read_table(path, ["id"])
    except InputError as error:
        assert "odd.tsv" in str(error)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"name\tage\na\t1\n", "no column id. It has name, age"),
        (b"id\tage\tage\na\t1\t2\n", "appears twice"),
        (b"id,age\na,61,5\n", "line 2"),
        (b'id\tage\n"a\t1\nb\t2\n', "quotation mark"),
        (b"id\tage\na\t1,234\n", "line 2, column age: '1,234'"),
        (b"id;age\na;950,5\nb;1.400\n", "line 3, column age: '1.400'"),
        (b"id\tage\na\t1,400.5\nb\t1,300\n", "line 3, column age: '1,300'"),
        (b"id\tage\na\t3\nb\t20-25\n", "line 3, column age: '20-25'"),
        (b"PK\x03\x04\x14\x00\x06\x00[Content_Types].xml", "workbook"),
        pytest.param(
            b"id" + b"".join(b"\tc%d" % i for i in range(20_000)) + b"\na" * 20_000,
            "20,001 columns, but most of its 20,000 rows",
            id="wide",
        ),
    ],
)
def test_an_ambiguous_table_gets_a_message_with_the_cause(tmp_path, content, cause):
    path = tmp_path / "table.tsv"
    path.write_bytes(content)
    with pytest.raises(InputError, match=cause):
        numbers(read_table(path, ["id"])["age"], path)


@given(st.text("=+-@'A1(", min_size=2, max_size=6))
def test_written_text_is_never_a_formula_and_reads_back(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("tables") / "table.tsv"
    write_table(path, pd.DataFrame({"group": [text + "x"], "score": [-1.5]}))
    group, score = path.read_text().splitlines()[1].split("\t")
    assert group[0] not in "=+-@"
    assert score == "-1.5"
    assert read_table(path)["group"].iloc[0] == text + "x"


def test_json_is_strict_and_faults_are_placed(tmp_path):
    path = tmp_path / "a.json"
    write_json(path, {"a": np.array([1.5, np.nan]), "b": np.int64(2)})
    assert json.loads(path.read_text()) == {"a": [1.5, None], "b": 2}
    path.write_text('{\n"a": 1,,}')
    with pytest.raises(InputError, match=r"a\.json.*line 2"):
        read_json(path)
    path.write_text(f'{{"RepetitionTime": {"1" * 5000}}}')
    with pytest.raises(InputError, match=r"a\.json.*5,000 digits"):
        read_json(path)


@pytest.fixture
def confounds():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 6)), columns=MOTION_COLUMNS)
    return table.assign(framewise_displacement=[np.nan] + [0.1] * 49)


def read_back(table, folder, n_volumes=50):
    table.to_csv(folder / "confounds.tsv", sep="\t", index=False, na_rep="n/a")
    return read_confounds(folder / "confounds.tsv", "bold.nii.gz", n_volumes)


def test_motion_is_read_by_name_and_dummy_volumes_are_counted(tmp_path, confounds):
    flags = {f"non_steady_state_outlier0{i}": np.eye(50)[i] for i in range(3)}
    read = read_back(confounds.iloc[:, ::-1].assign(**flags), tmp_path)
    assert read.motion == pytest.approx(confounds.to_numpy()[:, :6])
    assert (read.n_dummy, read_back(confounds, tmp_path).n_dummy) == (3, None)


@pytest.mark.parametrize("separator", "\t;")
def test_decimal_commas_are_not_taken_for_the_separator(tmp_path, confounds, separator):
    confounds.to_csv(path := tmp_path / "a.tsv", sep=separator, decimal=",", index=False)
    motion = read_confounds(path, "bold.nii.gz", 50).motion
    assert motion == pytest.approx(confounds.to_numpy()[:, :6])


def test_confounds_are_never_trimmed_or_filled_by_guess(tmp_path, confounds):
    with pytest.raises(InputError, match=r"confounds\.tsv has 50 rows.*bold\.nii\.gz has 49"):
        read_back(confounds, tmp_path, 49)
    confounds.loc[39, "trans_x"] = np.nan
    with pytest.raises(InputError, match=r"confounds\.tsv: column trans_x .* row 40"):
        read_back(confounds, tmp_path)
