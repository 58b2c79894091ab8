import os
from pathlib import Path

import pytest

_REPOSITORY = Path(__file__).resolve().parents[1]

# pytest's own filter does not reach the processes that tests start: commands, workers and notebooks.
os.environ["PYTHONWARNINGS"] = "error::cosa_lattice.errors.SolverWarning"
# Python imports that class before it looks among the installed packages.
os.environ["PYTHONPATH"] = os.pathsep.join([str(_REPOSITORY), *filter(None, [os.environ.get("PYTHONPATH")])])


@pytest.fixture(scope="session")
def shared():
    """The folder of reference figures and other people's files, which the repository does not hold."""
    folder = Path(os.environ.get("COSA_LATTICE_SHARED", _REPOSITORY.parent / "shared")).resolve()
    if not (folder / "public").is_dir():
        pytest.skip(f"{folder} has no public/ folder; set COSA_LATTICE_SHARED to run this test")
    return folder
