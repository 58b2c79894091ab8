"""Names a node after the PyTorch module that it came from, where an export records that beside it."""

from __future__ import annotations

import re
from collections import Counter

from onnx import NodeProto

_SCOPES = "pkg.torch.onnx.name_scopes"
_MADE_UP = re.compile(r"node_\w+|n\d+(_\d+)*|")


class ModulePaths:
    """Gives names in the form of PyTorch's TorchScript exporter: `/layers.0/mlp/up_proj/MatMul`."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def name(self, node: NodeProto) -> str | None:
        """The name of a node that has a module, and a name that the exporter made up; None for any other."""
        scopes = next((str(each.value) for each in node.metadata_props if each.key == _SCOPES), "")
        # Each module's full name, from the model inwards, and then the name of the operation.
        modules = [each for each in re.findall("'([^']*)'", scopes)[:-1] if each]
        if not modules or not _MADE_UP.fullmatch(str(node.name)):
            return None
        module = modules[-1]
        # A convolution that has taken in a batch norm has the norm's module, but its own weights.
        owner, _, kind = str(node.input[1] if len(node.input) > 1 else "").rpartition(".")
        if node.op_type.startswith("Conv") and kind == "weight" and _parent(owner) == _parent(module):
            module = owner or module
        path = re.sub(r"\.(?!\d+(\.|$))", "/", module)
        name = f"/{path}/{node.op_type}"
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name}_{self._uses[name] - 1}"


def _parent(module: str) -> str:
    return module.rpartition(".")[0]
