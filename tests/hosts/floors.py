"""Prints each dependency of the package and of its `lab` extra, pinned to its floor."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["lab"]:
    if ">=" not in requirement:
        raise SystemExit(f"{requirement} has no floor in pyproject.toml.")
    print(requirement.replace(">=", "=="))
