"""The action's entry point. Python runs it with -I, so that nothing in the workspace can shadow a module."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # Last, since with `uses: ./native` this folder is the workspace.
    sys.path.append(str(Path(__file__).parent))
    from gate.cli import action

    action()
