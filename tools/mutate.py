"""Mutation testing of gate/rules with mutmut: `make mutate`. Its settings are in pyproject.toml.

mutmut leaves decorated functions alone, so it is given a copy of the source without `lru_cache`, which would also
hide a mutant behind a remembered answer, and with each `@property` spelt as a call.
"""

import ast
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
COPY = ROOT / ".cache" / "mutate"


class Undecorate(ast.NodeTransformer):
    def visit_FunctionDef(self, function: ast.FunctionDef) -> list[ast.stmt]:
        is_property = "property" in map(ast.unparse, function.decorator_list)
        function.decorator_list = [
            each for each in function.decorator_list if not ast.unparse(each).startswith(("property", "lru_cache"))
        ]
        if is_property:
            return [function, *ast.parse(f"{function.name} = property({function.name})").body]
        return [function]


def main(arguments: list[str]) -> None:
    shutil.rmtree(COPY, ignore_errors=True)
    for folder in ("gate", "bench", "tests/rules"):
        shutil.copytree(ROOT / folder, COPY / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", COPY)
    for path in COPY.glob("gate/rules/*.py"):
        path.write_text(ast.unparse(Undecorate().visit(ast.parse(path.read_bytes()))), encoding="utf-8")
    mutmut = Path(sys.executable).with_name("mutmut")
    subprocess.run([mutmut, "run", *arguments], cwd=COPY, check=True)
    subprocess.run([mutmut, "results"], cwd=COPY, check=True)
    print(f"To see a survivor: cd {COPY} && {mutmut} show NAME")


if __name__ == "__main__":
    main(sys.argv[1:])
