"""A solver's failure fails whichever test meets it."""

import subprocess
import sys
import warnings

import pytest

from cosa_lattice.api.inputs import recorded_warnings
from cosa_lattice.errors import SolverWarning


def test_it_is_an_error_even_while_warnings_are_recorded():
    with pytest.raises(SolverWarning), recorded_warnings():
        warnings.warn("failed", SolverWarning, stacklevel=1)


def test_it_is_an_error_in_a_process_that_a_test_starts():
    program = "import warnings, cosa_lattice.errors as e; warnings.warn('failed', e.SolverWarning)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 1
    assert "SolverWarning: failed" in done.stderr
