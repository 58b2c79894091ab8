"""What a solve can claim about its answer."""

from typing import Literal

Status = Literal["optimal", "feasible", "infeasible", "time_limit"]
"""`optimal` is proved within the gap asked for; `time_limit` means that nothing was found in time."""
