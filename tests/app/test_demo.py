import re

from tests.commands import tool


def test_the_demo_finds_each_thing_on_the_side_where_it_was_planted(tmp_path, capsys):
    assert tool("demo", tmp_path / "demo") == 0
    lines = re.findall(r"^.{9}(?:planted|found) (.*)", capsys.readouterr().out, re.MULTILINE)
    sides = [sorted(re.findall("left|right|nothing", line)) for line in lines]
    assert sides[0::2] == sides[1::2] == [["left", "right"], ["left"], ["right"], ["nothing"]]
    assert all((tmp_path / "demo" / name / "group.html").exists() for name in ("regions", "focus"))
