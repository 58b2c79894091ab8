"""Runs the examples of each page of the manual, in order, in an empty folder.

A block whose first line is `# file: NAME` is written there. Of an `sh` block, the `cosa-lattice` lines are
run, and must exit with 0, or with N where they end in `# exit N`. A page's `python` blocks share their names.
"""

import os
import re
import shlex
import subprocess
import sys
import textwrap
import types
from pathlib import Path

import pytest
from click.testing import CliRunner

from cosa_lattice.cli import main

REPOSITORY = Path(__file__).resolve().parents[1]
PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)


def steps(text):
    """(kind, line number, content) for each file, command and Python block."""
    for match in FENCED.finditer(text):
        language, body = match[1], textwrap.dedent(match[2])
        line = text.count("\n", 0, match.start(2)) + 1
        if body.startswith("# file: "):
            yield "file", line, body.removeprefix("# file: ")
        elif language == "python":
            yield "python", line, body
        elif language == "sh":
            commands = body.replace("\\\n", " ").splitlines()
            yield from (("sh", line, each) for each in commands if each.startswith("cosa-lattice "))


def run_page(page):
    module = sys.modules["page"] = types.ModuleType("page")
    for kind, line, content in steps(page.read_text(encoding="utf-8")):
        if kind == "file":
            name, _, text = content.partition("\n")
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text, encoding="utf-8")
        elif kind == "python":
            exec(compile("\n" * (line - 1) + content, str(page), "exec"), vars(module))
        else:
            run_command(content, f"{page}:{line}")


def run_command(command, where):
    expected = re.search(r"# exit (\d+)$", command)
    if re.search(r"[|<>&;*$]", command):
        alias = f'cosa-lattice() {{ "{sys.executable}" -m cosa_lattice "$@"; }}'
        shell = ["bash", "-o", "pipefail", "-c", f"{alias}; {command}"]
        done = subprocess.run(shell, capture_output=True, text=True)
        code = done.returncode
    else:  # with no need of a shell, the page's commands share one start-up
        done = CliRunner().invoke(main, shlex.split(command, comments=True)[1:], catch_exceptions=False)
        code = done.exit_code
    assert code == int(expected[1] if expected else 0), f"{where}: {command}\n{done.stderr}"


def run_in_own_process(page, folder):
    environment = {**os.environ, "MPLBACKEND": "Agg"}
    command = [sys.executable, "-P", __file__, page]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(steps(page.read_text(encoding="utf-8")))],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path):
    done = run_in_own_process(page, tmp_path)
    assert done.returncode == 0, done.stderr


def test_a_broken_example_fails(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```sh\nmake demo\ncosa-lattice schedule no-such-input\n```\n")
    done = run_in_own_process(page, tmp_path)
    assert done.returncode != 0
    assert "page.md:2: cosa-lattice schedule no-such-input" in done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = FENCED.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", re.sub(r"`[^`\n]*`", "", prose))
    assert [target for target in targets if not (page.parent / target).exists()] == []


if __name__ == "__main__":
    run_page(Path(sys.argv[1]))


def test_each_file_that_the_architecture_page_names_exists():
    root = Path(__file__).parents[1]
    named = re.findall(r"`([\w./]+(?:\.pyi?|/))`", (root / "docs" / "architecture.md").read_text())
    assert len(named) > 40
    assert [
        name for name in named if not any((top / name).exists() for top in (root, root / "cosa_lattice"))
    ] == []
