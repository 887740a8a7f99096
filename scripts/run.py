"""Set up .venv in this checkout, then run the demo or the tests in it. This needs only Python."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
INSTALLED_FROM = VENV / "installed-pyproject.toml"

CPU_TORCH = "torch==2.13.0+cpu"
CPU_TORCH_INDEX = "https://download.pytorch.org/whl/cpu"

COMMANDS = {"demo": ["cardiac4d", "demo", "--out", "demo"], "test": ["pytest"]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("options", nargs=argparse.REMAINDER, help="passed on to `cardiac4d demo` or to pytest")
    arguments = parser.parse_args()
    if sys.version_info < (3, 11):  # noqa: UP036 - pip would say so only after the long download
        sys.exit("Cardiac4D needs Python 3.11 or later; run this script with a newer Python.")
    try:
        set_up()
    except subprocess.CalledProcessError:
        sys.exit("Setting up .venv failed for the reason above; put that right, then run this again.")
    return subprocess.run([PYTHON, "-m", *COMMANDS[arguments.command], *arguments.options], cwd=ROOT).returncode


def set_up() -> None:
    project = (ROOT / "pyproject.toml").read_bytes()
    if INSTALLED_FROM.exists() and INSTALLED_FROM.read_bytes() == project:
        return
    subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    # Only on Linux is PyPI's torch a CUDA build, of several gigabytes.
    if sys.platform == "linux" and not has_nvidia_gpu():
        install_cpu_torch()
    subprocess.run(pip_install("--editable", f"{ROOT}[dev]"), check=True)
    INSTALLED_FROM.write_bytes(project)


def has_nvidia_gpu() -> bool:
    return (
        bool(shutil.which("nvidia-smi")) and subprocess.run(["nvidia-smi", "-L"], capture_output=True).returncode == 0
    )


def install_cpu_torch() -> None:
    """Take it from the sources that pip is set up with if they have it, as a mirror may, and else from PyTorch."""
    print(f"No NVIDIA GPU was found, so installing {CPU_TORCH}", flush=True)
    command = pip_install("--no-deps", CPU_TORCH)
    if subprocess.run(command, capture_output=True).returncode:
        subprocess.run([*command, "--index-url", CPU_TORCH_INDEX], check=True)


def pip_install(*arguments: str) -> list[str]:
    return [str(PYTHON), "-m", "pip", "install", *arguments]


if __name__ == "__main__":
    sys.exit(main())
