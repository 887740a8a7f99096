"""A file that CMake is not told about works from a checkout, and is silently missing from the package."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CMAKE = (ROOT / "CMakeLists.txt").read_text(encoding="utf-8")
ENTRY = json.loads((ROOT / "Cardiac4D.json").read_bytes())
MODULE_FOLDERS = sorted(
    {file.parent for file in ROOT.glob("*/*.py") if b"(ScriptedLoadableModule)" in file.read_bytes()}
)


def files_in(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return {file.relative_to(folder).as_posix() for file in files if file.name not in ("CMakeLists.txt", ".DS_Store")}


def setting(name):
    """As the Extensions Index reads it."""
    return re.search(rf'set\(EXTENSION_{name} "([^"]+)"\)', CMAKE)[1]


def test_every_module_folder_is_built():
    assert re.findall(r"add_subdirectory\((\w+)\)", CMAKE) == [folder.name for folder in MODULE_FOLDERS]


@pytest.mark.parametrize("folder", MODULE_FOLDERS, ids=lambda folder: folder.name)
def test_every_file_of_a_module_is_listed(folder):
    calls = re.findall(r"slicerMacroBuildScriptedModule\(([^)]*)\)", (folder / "CMakeLists.txt").read_text("utf-8"))
    assert {word for call in calls for word in call.split() if "." in word} == files_in(folder)


def test_no_two_modules_install_a_file_of_the_same_name():
    names = [name.lower() for folder in MODULE_FOLDERS for name in files_in(folder)]
    assert len(names) == len(set(names))


def test_every_file_of_the_engine_is_found():
    left_out = re.search(r'EXCLUDE REGEX "(.*)"', CMAKE)[1].replace("\\\\", "\\")
    lost = [name for name in files_in(ROOT / "cardiac4d") if re.search(left_out, name) and not name.endswith(".py")]
    assert lost == []


def test_every_shared_resource_is_copied_or_is_the_catalogues_icon():
    copied = tuple(re.findall(r"copy_directory_if_different Resources/(\S+)", CMAKE))
    assert {name for name in files_in(ROOT / "Resources") if not name.startswith(copied)} == {"Icons/Cardiac4D.png"}


def test_what_is_packed_imports_nothing_that_stays_in_the_checkout():
    staying = {path.stem for path in ROOT.iterdir()} - {"cardiac4d"}
    for file in (file for folder in (ROOT / "cardiac4d", *MODULE_FOLDERS) for file in folder.rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module or ""] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
                assert not staying & {name.partition(".")[0] for name in names}, file


def test_a_built_package_has_every_file():
    if not (packaged := os.environ.get("CARDIAC4D_MODULES")):
        pytest.skip("set CARDIAC4D_MODULES to an unpacked extension's qt-scripted-modules to check it")
    expected = {name for folder in MODULE_FOLDERS for name in files_in(folder)}
    expected |= {f"cardiac4d/{name}" for name in (*files_in(ROOT / "cardiac4d"), "LICENSE", "pyproject.toml")}
    for folder in ("Weights", "Template"):
        expected |= {f"cardiac4d/Resources/{folder}/{name}" for name in files_in(ROOT / "Resources" / folder)}
    assert expected - files_in(Path(packaged)) == set()


def test_the_index_entry_agrees_with_the_project():
    assert re.search(r"project\((\w+)\)", CMAKE)[1] == "Cardiac4D"
    assert setting("DEPENDS").split() == ENTRY["build_dependencies"]
    assert setting("HOMEPAGE") == ENTRY["scm_url"]
    for url in (setting("ICONURL"), *setting("SCREENSHOTURLS").split()):
        image = ROOT / url.removeprefix(f"{ENTRY['scm_url']}/raw/{ENTRY['scm_revision']}/")
        assert image.read_bytes().startswith(b"\x89PNG")


def test_one_command_changes_the_address_everywhere(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    copies = [Path(shutil.copy(ROOT / name, tmp_path)) for name in ("CMakeLists.txt", "Cardiac4D.json")]
    new = "https://example.com/owner/SlicerCardiac4D"
    subprocess.run([sys.executable, tmp_path / "scripts" / "set_address.py", f"{new}.git"], check=True)
    cmake, entry = (copy.read_text("utf-8") for copy in copies)
    assert json.loads(entry)["scm_url"] == new
    assert cmake.count(new) == cmake.count("https://") == CMAKE.count("https://")
