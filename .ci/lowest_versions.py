"""Prints a pip constraint for each lower bound in pyproject.toml, at that bound.

It fails on a Python other than the lowest allowed, and on a package that users install with no lower bound.
"""

import re
import sys
import tomllib
from pathlib import Path

TOOLS = ("test", "dev")
REQUIREMENT = re.compile(r"([\w.-]+)(?:\[.*\])?(?:.*>= *([\w.]+))?")


def constraints(project):
    for extra, requirements in {"": project["dependencies"], **project["optional-dependencies"]}.items():
        for requirement in requirements:
            name, lowest = REQUIREMENT.match(requirement).groups()
            if lowest:
                yield f"{name}=={lowest}"
            elif extra not in TOOLS and name != project["name"]:
                sys.exit(f"{requirement} has no lower bound; give it one with >=")


if __name__ == "__main__":
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    python = project["requires-python"].removeprefix(">=")
    if python != "{}.{}".format(*sys.version_info):
        sys.exit(f"The lowest versions are for Python {python}: make test-lowest PYTHON=python{python}")
    print(*constraints(project), sep="\n")
