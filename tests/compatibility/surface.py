"""Lists all that a program can depend on: names, attributes, signatures, flags, files and keys.

Run this with a release on the path to print that release's `surface.json`.
"""

import inspect
import json
import tempfile
import warnings
from collections import deque
from collections.abc import Mapping
from contextlib import chdir
from dataclasses import fields, is_dataclass
from pathlib import Path

import click
from click.testing import CliRunner

import cosa_lattice as cl
from cosa_lattice import poset
from cosa_lattice.cli import main

INPUTS = Path(__file__).resolve().parent / "format-1" / "inputs"
DESIGN, BATCH = str(INPUTS / "design.yaml"), str(INPUTS / "batch.yaml")
ONE_LAYER = [DESIGN, "--layer", "strided"]
COMMANDS = {
    "schedule": [*ONE_LAYER, "--pareto", "--out", "out"],
    "evaluate": [*ONE_LAYER, str(INPUTS.parent / "schedule" / "schedule.json"), "--out", "out"],
    "sweep": [*ONE_LAYER, "--vary", "Buffer.capacity=256B", "--jobs", "1", "--out", "out"],
    "allocate": [BATCH, "--out", "out"],
    "rank": [BATCH],
    "study": ["--batches", "1", "--jobs", "1", "--out", "out"],
    "show": [DESIGN, BATCH, "--out", "out"],
    "list": [],
}


def python_names(every_path=True):
    """Each path such as `schedule().layers[].cost.cycles`, with its parameters if it can be called.

    Without `every_path`, a type's attributes are listed under the first path that leads to it only.
    """
    roots = {name: getattr(cl, name) for name in cl.__all__} | {"__version__": cl.__version__}
    in_poset = {name: each for name, each in vars(poset).items() if _is_ours(each) and callable(each)}
    roots |= {f"poset.{name}": each for name, each in in_poset.items() if name[0] != "_"}
    pending = deque((path, value, ()) for path, value in (roots | _returned()).items())
    listing, first_path = {}, {}
    while pending:
        path, value, outer = pending.popleft()
        if not path.endswith(("()", "[]")):
            listing[path] = parameters(value) if callable(value) and _is_ours(value) else None
        kind = type(value)
        if inspect.isclass(value) and not outer:
            pending += (
                (f"{path}.{name}", getattr(value, name, None), (kind,)) for name in _attributes(value)
            )
        elif _is_ours(kind):
            if kind not in outer and (every_path or first_path.setdefault(kind, path) == path):
                pending += ((f"{path}.{n}", getattr(value, n), (*outer, kind)) for n in _attributes(value))
        elif isinstance(value, tuple | list | Mapping):
            items = value.values() if isinstance(value, Mapping) else value
            pending += ((f"{path}[]", item, outer) for item in items)
    return listing


def _returned():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cl.InputWarning)
        layer = cl.load(DESIGN, layer="strided")
        model = cl.formulate_schedule(layer, objective="cosa")
        return {
            "load()": cl.load(DESIGN, BATCH),
            "schedule()": cl.schedule(layer),
            "sweep()": cl.sweep(layer, vary="Buffer.capacity=256B", jobs=1),
            "allocate()": cl.allocate(BATCH),
            "rank()": cl.rank(BATCH),
            "study()": cl.study(batches=1, jobs=1),
            "formulate_schedule()": model,
            "formulate_allocation()": cl.formulate_allocation(BATCH),
            "equations()": cl.equations(model.problem),
            "InputError()": cl.InputError("message"),
        }


def _is_ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("cosa_lattice.")


def _attributes(thing):
    """Those that the project defines, and not a base class such as `tuple` or `ValueError`."""
    kind = thing if inspect.isclass(thing) else type(thing)
    foreign = {name for base in kind.__mro__ if not _is_ours(base) for name in vars(base)}
    declared = {field.name for field in fields(kind)} if is_dataclass(kind) else set()
    return sorted(name for name in (set(dir(thing)) - foreign) | declared if name[0] != "_")


def parameters(function):
    """As in the signature, without annotations: `["a", "b=1", "*", "c=None"]`."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # a warning class takes what its built-in base takes
        return None
    listed = []
    for each in signature.parameters.values():
        if each.kind is each.KEYWORD_ONLY and not any(text[0] == "*" for text in listed):
            listed.append("*")
        listed.append(str(each.replace(annotation=each.empty)))
    return listed


def flags():
    """Each `COMMAND --flag`, with its default, its choices, and how it is given."""
    context, listing = click.Context(main), {}
    commands = {name: main.get_command(context, name) for name in main.list_commands(context)}
    for name, command in {"cosa-lattice": main, **commands}.items():
        for flag in (parameter.to_info_dict() for parameter in command.params):
            default = None if flag["default"] is False else flag["default"]
            facts = [f"default {default}", "required" if flag["required"] else "optional"]
            facts += [kind for kind in ("multiple", "is_flag") if flag.get(kind)]
            facts += [f"choice {choice}" for choice in flag["type"].get("choices", ())]
            listing |= {f"{name} {spelling}": facts for spelling in flag["opts"] + flag["secondary_opts"]}
    return listing


def outputs():
    """The keys that each command prints with `--json`, the files that it writes, and their columns."""
    listing = {}
    for name, arguments in COMMANDS.items():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            done = CliRunner().invoke(main, [name, *arguments, "--json"], catch_exceptions=False)
            listing[f"{name} --json"] = sorted(set(_keys(json.loads(done.stdout))))
            for path in sorted(Path("out").glob("*")):
                header = path.read_text().splitlines()[0].split(",") if path.suffix == ".csv" else []
                listing[f"{name} {path.as_posix()}"] = header
    return listing


def _keys(document, path=""):
    if isinstance(document, dict):
        for key, value in document.items():
            yield from _keys(value, f"{path}.{key}" if path else key)
    elif isinstance(document, list) and any(isinstance(item, dict) for item in document):
        for item in document:
            yield from _keys(item, f"{path}[]")
    else:
        yield path


if __name__ == "__main__":
    parts = {"python": python_names(every_path=False), "flags": flags(), "outputs": outputs()}
    blocks = (
        f'"{title}": {{\n'
        + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in sorted(part.items()))
        for title, part in parts.items()
    )
    print("{" + "\n},\n".join(blocks) + "\n}}")
