"""The CPU time and peak memory of reading a cine in each main form, at the usual size and ten times it. For Linux."""

import re
import runpy
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cardiac4d.io.cine import read_cine


def main() -> None:
    from cardiac4d.io.dicom import write_dicom
    from cardiac4d.io.nifti import write_nifti
    from cardiac4d.phantom.cmr import cmr_phantom

    makers = runpy.run_path(str(Path(__file__).parents[1] / "Testing" / "io" / "dicom" / "conftest.py"))
    usual = cmr_phantom(frames=25, slices=12, size=(208, 256)).sequence
    for times in (1, 10):
        cine = replace(usual, voxels=np.tile(usual.voxels, (1, times, 1, 1)))
        with TemporaryDirectory() as name:
            folder, classic = Path(name), Path(name, "classic")
            write_dicom(cine, classic)
            report(times, classic)
            write_nifti(cine, folder / "cine.nii.gz")
            report(times, folder / "cine.nii.gz")
            images = [image for loop in makers["loops_in"](classic) for image in loop]
            makers["enhanced"](images).save_as(folder / "enhanced.dcm", enforce_file_format=True)
            report(times, folder / "enhanced.dcm")
            report(times, makers["zipped"](classic, folder / "classic.zip"))


def report(times: int, path: Path) -> None:
    cost = subprocess.run([sys.executable, __file__, path], capture_output=True, text=True, check=True).stdout
    print(f"{times:2} x  {path.name:14} {cost}", end="", flush=True)


def measure(path: Path) -> None:
    """In a process of its own, so that the peak is the reading's."""
    start = time.process_time()
    read_cine(path)
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    print(f"{time.process_time() - start:5.2f} s  {int(kibibytes) / 1024:5.0f} MiB")


if __name__ == "__main__":
    measure(Path(sys.argv[1])) if sys.argv[1:] else main()
