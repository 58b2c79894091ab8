"""The names of the files that apply a plan. Reading a folder skips them, and need not load their writer."""

BINDINGS = "bindings.json"
UNCHECKED_BINDINGS = "unchecked-bindings.json"
EVICTIONS = "evictions.json"
SCRIPT = "kubectl-apply.sh"
NAMES = (BINDINGS, UNCHECKED_BINDINGS, EVICTIONS, SCRIPT)
