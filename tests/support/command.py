"""What the installed `eval-gate` script does, for this checkout."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    from gate.cli import command

    command()
