"""Give the extension its public address.

Cardiac4D.json holds it. The Extensions Index reads CMakeLists.txt as text, so that file needs copies, not a variable.
"""

import argparse
import json
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", help="such as https://github.com/OWNER/SlicerCardiac4D")
    new = parser.parse_args().address.rstrip("/").removesuffix(".git")
    old = json.loads((ROOT / "Cardiac4D.json").read_bytes())["scm_url"]
    for file in (ROOT / "Cardiac4D.json", ROOT / "CMakeLists.txt"):
        file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))


if __name__ == "__main__":
    main()
