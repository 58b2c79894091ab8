"""Recognises the files of other tools, to name them and say what to give instead."""

from __future__ import annotations

import re
from pathlib import Path

from cosa_lattice.errors import InputError, Origin

_HEAD = 2**16
_REFUSAL = "this is {}, which is not read; {}"
_ACCELERATOR = "write the design as a native `accelerator`, or give Timeloop's architecture"
_LAYERS = "give the layers as an ONNX model, a table, or native `layers`"
_MAPPING = "write it as a native `mapping` or `constraints`, or as Timeloop's directives"
_KUBECTL = "give the output of `kubectl get nodes,pods -A -o json`"
_SLURM = "give the output of `scontrol --details show node` and `scontrol --details show job`"

_BY_SUFFIX = {
    (".xls", ".xlsx", ".ods"): ("a workbook", "save the sheet as CSV UTF-8"),
    (".jinja", ".jinja2", ".j2"): (
        "a Jinja template",
        "give the files that it includes, or the parsed-processed-input.yaml that Timeloop makes from it",
    ),
    (".pt", ".pth", ".ckpt", ".safetensors"): (
        "a checkpoint",
        "give the config.json beside it, or export the model with torch.onnx.export",
    ),
    (".tflite", ".keras", ".h5", ".pb"): ("a TensorFlow model", "convert it to ONNX, as tf2onnx does"),
    (".gguf",): ("a GGUF model", f"give the config.json of the model that it was made from, or {_LAYERS}"),
    (".pkl", ".pickle"): ("a Python pickle", _LAYERS),
    (".stats.txt", ".map.txt", ".map+stats.xml"): (
        "Timeloop's report",
        "give the design's files, and for a mapping the .map.yaml beside it",
    ),
}
# A format is known by a line that matches each of its patterns.
_BY_LINES = {
    ("memories:", "operational_array:"): ("ZigZag's hardware format", _ACCELERATOR),
    (r"- +\w+:", "[- ] +operator_type:"): ("ZigZag's workload format", _LAYERS),
    (r"- +\w+:", "[- ] +(?:spatial_mapping|memory_operand_links):"): ("ZigZag's mapping format", _MAPPING),
    ("arch:", " *- +!(?:Memory|Toll)"): ("AccelForge's architecture format", _ACCELERATOR),
    ("workload:", " +einsums:"): ("AccelForge's workload format", "write each Einsum as an `einsum` layer"),
    (r"mapping:\s+nodes:",): ("AccelForge's mapping format", _MAPPING),
    (r"problem:\s+- +shape:",): ("LoopTree's list of fused problems", "give each problem a file of its own"),
    (r"\[architecture_presets\]",): (
        "SCALE-Sim's configuration",
        "its topology tables are read; write the array as a native `accelerator`, or start from `tpu`",
    ),
    ("Layer name, *IFMAP Height Intraline",): (
        "SCALE-Sim's table of data layouts",
        "give its topology table",
    ),
    (r"Network +\S+ *\{", r"[ \t]*Layer +\S+ *\{"): ("MAESTRO's network format", _LAYERS),
    ("num_pes:", "l1_size_cstr:"): ("MAESTRO's hardware format", _ACCELERATOR),
    (' *"architecture": ', ' *"pretrained_cfg": '): ("timm's configuration", _LAYERS),
    ("NAME +STATUS +ROLES +AGE",): ("kubectl's table of nodes", _KUBECTL),
    ("(?:NAMESPACE +)?NAME +READY +STATUS +RESTARTS",): ("kubectl's table of pods", _KUBECTL),
    ("Name: ", "(?:Roles|Namespace): ", "Annotations: "): ("the output of kubectl describe", _KUBECTL),
    (" *JOBID +PARTITION +NAME +USER +ST",): ("squeue's table", _SLURM),
    ("PARTITION +AVAIL +TIMELIMIT ",): ("sinfo's table", _SLURM),
    ("NODELIST +NODES +PARTITION +STATE",): ("sinfo's table", _SLURM),
}


class OtherFormatError(InputError):
    """A file is in a known format that is not read."""


def refuse_by_name(path: Path) -> None:
    """Refuses a file whose name shows another format."""
    for suffixes, description in _BY_SUFFIX.items():
        if path.name.lower().endswith(suffixes):
            raise OtherFormatError(_REFUSAL.format(*description), Origin(str(path)))


def refuse_by_content(content: str, origin: Origin) -> None:
    """Refuses a text whose first lines show another format."""
    head = "\n" + content[:_HEAD]
    for patterns, description in _BY_LINES.items():
        if all(re.search("\n" + pattern, head) for pattern in patterns):
            raise OtherFormatError(_REFUSAL.format(*description), origin)
