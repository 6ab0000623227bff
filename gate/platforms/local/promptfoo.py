"""promptfoo: the project's own install, through an extension that the gate injects."""

from pathlib import Path

from gate.platforms.local import injection
from gate.platforms.local.runner import LocalPlatform
from gate.runtime.process import Launch


class Adapter(LocalPlatform):
    title = "promptfoo"
    default_command = "promptfoo eval"
    if_plugin_missing = (
        "Let `command` run `promptfoo eval` on this machine. A script in between must keep what `NODE_OPTIONS` "
        "already holds."
    )

    def equip(self, launch: Launch, folder: Path) -> Launch:
        # As `npm run` does, with the nearest install first.
        for parent in reversed((launch.folder, *launch.folder.parents)):
            if (parent / "node_modules/.bin").is_dir():
                launch = injection.on_path(launch, parent / "node_modules/.bin")
        # The grades are in the results. Any other exit code then means trouble.
        launch = injection.with_variables(launch, PROMPTFOO_FAILED_TEST_EXIT_CODE="0")
        return injection.into_node(launch, "promptfoo.cjs", folder)
