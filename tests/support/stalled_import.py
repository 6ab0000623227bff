"""Runs a script as on a busy runner: PyGithub's import stalls half way, until a second thread has come to need it."""

import runpy
import sys
import threading
import time


class Stall:
    def find_spec(self, name, path=None, target=None):
        if name == "github.Auth":
            # Not a wait here, where Python holds the lock that stops every other thread's imports.
            spec = next(filter(None, (finder.find_spec(name, path) for finder in sys.meta_path[1:])))
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: wait_for_company() or execute(module)
            return spec
        return None


def wait_for_company():
    while sum(thread.name == "github" for thread in threading.enumerate()) < 2:
        time.sleep(0.01)
    time.sleep(0.2)


if __name__ == "__main__":
    sys.meta_path.insert(0, Stall())
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
