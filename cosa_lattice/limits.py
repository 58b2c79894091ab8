"""How much input is read. Each limit is far above real use; past one, the refusal is quick."""

from __future__ import annotations

from cosa_lattice.errors import InputError, Origin

CFG_BYTES = 2**19
YAML_BYTES = 8 * 2**20
TABLE_BYTES = 64 * 2**20
TEXT_BYTES = 128 * 2**20
DUMP_BYTES = 2**30  # a list from kubectl, which is read item by item
ONNX_BYTES = 2**31 - 1  # protobuf's own limit
FILES = 10_000
NESTING = 64
ALIAS_VALUES = 1_000_000
LIST_ENTRIES = 500_000
COLUMNS = 1_000
EXPRESSION_CHARACTERS = 2_000
NUMBER_CHARACTERS = 100

LEVELS = 32
LAYERS = 100_000
FUSED_LAYERS = 10_000
FUSION_VARIABLES = 500_000
DIMENSIONS = 32
DIMENSION_SIZE = 2**40
TENSORS = 16
BLOCKS = 1_000  # of a transformer

NODES = 200_000
REQUESTS = 500_000

# The lists of a native file that have a limit of their own, by the keys that lead to them.
LISTS: dict[tuple[str, ...], int] = {
    ("accelerator", "levels"): LEVELS,
    ("layers",): LAYERS,
    ("nodes",): NODES,
    ("requests",): REQUESTS,
}


def of_list(keys: tuple[str, ...]) -> tuple[int, str]:
    """The most entries in the list that `keys` lead to, and what a message calls them."""
    return (LISTS[keys], keys[-1]) if keys in LISTS else (LIST_ENTRIES, "entries in a list")


def check(count: int, limit: int, what: str, origin: Origin | None = None) -> None:
    """Refuses `count` of `what` if it is past `limit`."""
    if count > limit:
        raise InputError(f"too many {what}: {count:,}, and the limit is {limit:,}", origin)


def past(limit: int, what: str, origin: Origin) -> InputError:
    """The refusal where counting stopped at `limit`."""
    return InputError(f"too many {what}; the limit is {limit:,}", origin)
