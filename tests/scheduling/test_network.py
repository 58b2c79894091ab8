import itertools

import pytest
from command_line import CHIP, copy, product

import cosa_lattice
from cosa_lattice.errors import InputError, SolverWarning
from cosa_lattice.scheduling import solve
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.shapes import distinct_shapes
from cosa_lattice.scheduling.network import schedule_network
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.workers import pool

LAYERS = [product("a", 2, 3, 4, count=2), copy("b", 4), product("c", 2, 3, 4), product("d", 3, 2, 4)]


@pytest.fixture
def inputs():
    return cosa_lattice.load(CHIP, {"layers": LAYERS})


def test_shapes_merge_in_order_of_first_use(inputs):
    shapes = distinct_shapes(inputs.layers)
    assert [(shape.names, shape.workload.count) for shape in shapes] == [
        (("a", "c"), 3),
        (("b",), 1),
        (("d",), 1),
    ]


def test_a_stride_makes_another_shape():
    layers = [{"name": f"by{stride}", "conv": {"P": 4, "R": 3, "stride": stride}} for stride in (1, 2)]
    assert len(distinct_shapes(cosa_lattice.load({"layers": layers}).layers)) == 2


def test_each_shape_is_solved_once_and_a_breakdown_costs_only_its_own(inputs, monkeypatch):
    solved, progress = [], []

    def schedule_layer(accelerator, workload, options):
        solved.append(workload.name)
        if workload.name == "b":
            raise RuntimeError("out of order")
        return LayerSchedule(workload, "infeasible", accelerator=accelerator, objective="edp")

    monkeypatch.setattr(solve, "schedule_layer", schedule_layer)
    with pytest.warns(SolverWarning, match="out of order"):
        result = schedule_network(
            inputs.accelerator,
            inputs.layers,
            Options(),
            jobs=1,
            progress=lambda *state: progress.append(state),
        )
    assert solved == ["a", "b", "b", "d"]  # the crash is tried again
    assert progress == [(0, 3), (1, 3), (2, 3), (3, 3)]
    assert [layer.status for layer in result.layers] == ["infeasible", "time_limit", "infeasible"]
    assert "out of order" in result.layers[1].reason


def test_bad_input_found_by_a_solve_stops_the_call(inputs, monkeypatch):
    def schedule_layer(accelerator, workload, options):
        raise InputError("too large")

    monkeypatch.setattr(solve, "schedule_layer", schedule_layer)
    with pytest.raises(InputError, match="too large"):
        schedule_network(inputs.accelerator, inputs.layers, Options(), jobs=1)


@pytest.mark.parametrize("command", ["schedule", "study"])
def test_a_killed_worker_costs_nothing(command, inputs, monkeypatch):
    def figures(jobs):
        if command == "schedule":
            return [(layer.status, layer.cost) for layer in cosa_lattice.schedule(inputs, jobs=jobs).layers]
        return cosa_lattice.study(batches=1, jobs=jobs).loads

    run, calls = pool._Worker.run, itertools.count()

    def killed_at_first(worker, call):
        if next(calls) == 0:
            worker.kill()
        return run(worker, call)

    monkeypatch.setattr(pool._Worker, "run", killed_at_first)
    assert figures(jobs=2) == figures(jobs=1)
    assert next(calls) > 1
