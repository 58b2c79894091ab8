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


@pytest.fixture
def by_tree_alone(monkeypatch):
    """Leaves every layer of this process to branch and cut, as if the dynamic program covered none."""
    from cosa_lattice.scheduling.dynamic_program import nest

    monkeypatch.setattr(nest, "_MOST_LEVELS", 0)


@pytest.fixture(params=["both engines", "by_tree_alone"])
def each_engine(request):
    """Runs a test as users would, and again without the dynamic program, which proves most layers first."""
    if request.param == "by_tree_alone":
        request.getfixturevalue(request.param)
