import re

from tests.commands import tool


def test_the_demo_finds_each_thing_on_the_side_where_it_was_planted(tmp_path, capsys):
    assert tool("demo", tmp_path / "demo") == 0
    earlier, clinic = capsys.readouterr().out.split("sub-001  planted")
    lines = re.findall(r"^.{9}(?:planted|found) (.*)", earlier, re.MULTILINE)
    sides = [sorted(re.findall("left|right|nothing", line)) for line in lines]
    assert sides[0::2] == sides[1::2] == [["left", "right"], ["left"], ["right"], ["nothing"]]
    found = re.findall(r"^ {9}found +(?:grey matter|FDG PET): (.*)", clinic, re.MULTILINE)
    sides = [set(re.findall("left|right|nothing", line)) for line in found]
    assert sides == [{"left"}] * 2 + [{"left", "right"}] * 2 + [{"nothing"}] * 2
    for name in ("regions", "focus", "deviations"):
        assert (tmp_path / "demo" / name / "group.html").exists()
