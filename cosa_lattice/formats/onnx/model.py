"""Opens an ONNX file. This module loads without the `onnx` package, so that it can say how to get it."""

from __future__ import annotations

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.files import read_bytes
from cosa_lattice.formats.common.network import Network
from cosa_lattice.formats.common.remarks import Remarks


def read_model(path: Path, dims: Mapping[str, int], symbols: set[str], remarks: Remarks) -> Network:
    """The model's layers and graph. The names of its symbolic sizes are added to `symbols`."""
    origin = Origin(str(path))
    if find_spec("onnx") is None:
        raise InputError("reading ONNX needs an extra: pip install 'cosa-lattice[onnx]'", origin)
    data = read_bytes(path, limits.ONNX_BYTES)
    from cosa_lattice.formats.onnx import graph, input_sizes, parsing, stale_shapes

    model = parsing.parse(data, origin)
    del data
    stale = stale_shapes.stale_shapes(model.graph, dims) if dims else {}
    sizes = input_sizes.set_input_sizes(model, dims, origin, remarks)
    symbols.update(sizes)
    return graph.read_network(model, sizes, stale, origin, remarks)
