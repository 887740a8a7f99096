"""Qt's tools collect the strings to translate by reading the source, so each must stand there whole."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def faults(source):
    """The lines where `_` is given anything but a literal, or is used as a throwaway name."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(func=ast.Name(id="_"), args=[ast.Constant(value=str())]):
                pass
            case ast.Call(func=ast.Name(id="_")) | ast.Name(id="_", ctx=ast.Store()) | ast.arg(arg="_"):
                yield node.lineno


@pytest.mark.parametrize("line", ['_(f"{n} frames")', '_("%d frames" % n)', '_("{}".format(n))', "_, b = pair"])
def test_the_check_finds(line):
    assert [*faults(f'_("{{n}} frames").format(n=n)\n{line}')] == [2]


def test_every_translated_string_is_a_literal():
    folders = ("cardiac4d", "FetalRadial", "TetHeartSlicer")
    sources = {file: file.read_text("utf-8") for folder in folders for file in (ROOT / folder).rglob("*.py")}
    translated = {file: source for file, source in sources.items() if "import tr as _" in source}
    assert translated
    assert [f"{file}:{line}" for file, source in translated.items() for line in faults(source)] == []
