"""Exports of past jobs: what a replay makes of their rows and columns, and what a batch keeps."""

from datetime import datetime

import pytest
from reading import refusal, save

from cosa_lattice.errors import InputError
from cosa_lattice.formats.loading.load import load

NODES = {"nodes": [{"name": "n", "devices": 8, "count": 2, "resources": {"cpu": 64}}]}


def trace(folder, *lines, nodes=NODES, **options):
    return load(nodes, save(folder, "march.csv", "\n".join(lines)), **options)


def values(inputs, field):
    return [getattr(each, field) for each in inputs.timed_requests]


def deferred(inputs):
    with pytest.raises(InputError) as caught:
        inputs.timed_requests  # noqa: B018
    return caught.value


def test_jobs_that_never_started_are_left_out_of_a_replay(tmp_path):
    rows = (
        "ran,8,10,30,100,",
        "cancelled,8,10,,50,",
        "pending,8,10,,,",
        "zero,8,10,0,50,",
        "sized,8,10,,50,1h",
    )
    inputs = trace(tmp_path, "job,gpus,submit,start,end,time_limit", *rows)
    for each in (inputs, load(inputs)):
        found = [(r.name, r.lasts, r.time_limit) for r in each.timed_requests]
        assert found == [("ran", 70, None), ("sized", None, 3600)]
        (warning,) = each.trace_warnings
        assert warning.endswith("never ran, and is left out: cancelled, pending, zero")
        assert (len(each.requests), each.warnings) == (5, ())


def test_a_length_keeps_a_job_with_no_start(tmp_path):
    inputs = trace(tmp_path, "job,gpus,submit,start,elapsed", "a,1,1,2,60", "b,1,1,,30", "c,1,1,,0")
    assert values(inputs, "lasts") == [60, 30]


def test_pending_pods_and_native_requests_with_no_length_stay(tmp_path):
    header = "name,num_gpu,creation_time,deletion_time,scheduled_time"
    inputs = trace(tmp_path, header, "ran,1,10,100,30", "pending,1,10,50,")
    inputs = load(inputs, {"requests": [{"name": "open", "need": "GROUP(1)", "arrives": 5}]})
    assert (values(inputs, "lasts"), inputs.trace_warnings) == ([90, 40, None], ())


@pytest.mark.parametrize("column", ["queued", "queued_at", "Queued Time", "qtime", "ctime", "time_submit"])
def test_other_names_of_the_arrival(tmp_path, column):
    row = "a,8,2024-03-05 14:10,2024-03-05 15:00,2024-03-05 16:00"
    inputs = trace(tmp_path, f"job,gpus,{column},start,end", row)
    assert values(inputs, "arrives") == [datetime(2024, 3, 5, 14, 10)]
    assert (values(inputs, "recorded_wait"), inputs.trace_warnings) == ([3000], ())


def test_numbers_in_qtime_are_a_resource_only_in_a_batch(tmp_path):
    inputs = trace(tmp_path, "job,gpus,qtime,duration", "a,8,1709647200,60")
    assert inputs.requests[0].resources == {"qtime": 1_709_647_200}
    assert (values(inputs, "arrives"), values(inputs, "resources")) == ([1_709_647_200], [{}])
    assert inputs.trace_warnings == ()


@pytest.mark.parametrize("cell", ["2024-03-05 14:10", "3/5/2024 2:10 PM", "1709647800"])
def test_starts_as_arrivals_are_a_warning_that_names_unread_dates(tmp_path, cell):
    inputs = trace(tmp_path, "job,gpus,queue_in,user,start,end", f"a,8,{cell},al,2024-03-06,2024-03-07")
    (warning,) = (each for each in inputs.trace_warnings if "arrives at its start" in each)
    assert "(queue_in), name it submit" in warning
    assert not any("Did you mean" in each for each in inputs.trace_warnings)


def test_a_column_that_no_node_has_is_a_resource_only_in_a_batch(tmp_path):
    lines = ("job,gpus,submit,duration,cpus,user_id,exit_code", "a,8,0,1h,4,1001,0", "b,8,1,1h,2,1002,1")
    inputs = trace(tmp_path, *lines)
    for each in (inputs, load(NODES, trace(tmp_path, *lines, nodes=[]))):
        assert values(each, "resources") == [{"cpu": 4}, {"cpu": 2}]
        (warning,) = each.trace_warnings
        assert "user_id, exit_code. To make one count, give the nodes that resource" in warning
        assert each.requests[1].resources == {"cpu": 2, "user_id": 1002, "exit_code": 1}
        assert sum("requests for it are refused" in text for text in each.warnings) == 2


def test_a_native_request_keeps_a_resource_that_no_node_has(tmp_path):
    inputs = trace(tmp_path, "job,gpus,submit,fpga", "a,8,0,1")
    inputs = load(inputs, {"requests": [{"name": "b", "resources": {"fpga": 1}}]})
    assert values(inputs, "resources") == [{}, {"fpga": 1}]


def test_a_replay_does_not_fail_on_a_column_that_it_leaves_unread(tmp_path):
    lines = ("job,gpus,submit,exit_code,cpu", "a,8,0,-1,2", "b,8,0,N/A,2", "c,8,0,137,2")
    inputs = trace(tmp_path, *lines, for_replay=True)
    assert values(inputs, "resources") == 3 * [{"cpu": 2}]
    assert [each.rpartition(": ")[2] for each in inputs.trace_warnings] == ["exit_code"]


@pytest.mark.parametrize(
    ("header", "row", "label"),
    [
        ("nodes,gpus", "2,16", "2 x (GROUP(8)) apart by node"),
        ("NNodes,gpus,cpus", "2,4,9", "2 x (GROUP(2) + cpu=4.5) apart by node"),
        ("num_nodes,gpus_per_node,gpu_type", "2,4,A100", "2 x (GROUP(A100,4)) apart by node"),
        ("nodes,gpus_per_node,gpus", "2,4,8", "2 x (GROUP(4)) apart by node"),
        ("nodes,gpus,cpus", "2,0,8", "2 x (cpu=4) apart by node"),
        ("nodes,gpus", "1,3", "GROUP(3)"),
        ("gpus_per_node", "3", "GROUP(3)"),
    ],
)
def test_a_job_has_a_part_on_each_of_its_nodes(tmp_path, header, row, label):
    inputs = trace(tmp_path, f"job_id,submit,duration,{header}", f"7,0,60,{row}")
    assert (values(inputs, "label"), inputs.trace_warnings) == ([label], ())
    assert inputs.requests[0].gang == 1
    is_total = row in ("2,16", "2,4,9")
    assert any("GPUs are totals" in note for note in inputs.trace_notes) == is_total


@pytest.mark.parametrize(
    ("header", "row", "words"),
    [
        ("nodes,gpus", "3,8", "for each node or in all"),
        ("nodes,gpus_per_node,gpus", "2,4,4", "has 4 GPUs, but 2 x 4"),
        ("nodes,gpus", "1.5,3", "whole number"),
        ("nodes,gpus,gang", "2,4,2", "no plain number of GPUs"),
    ],
)
def test_unclear_nodes_stop_only_a_replay(tmp_path, header, row, words):
    error = deferred(trace(tmp_path, f"job,submit,duration,{header}", f"a,0,60,{row}"))
    assert (words in error.message, error.origin.line) == (True, 2)


def test_nodes_may_be_a_resource(tmp_path):
    nodes = {"nodes": [{"name": "n", "devices": 8, "resources": {"nodes": 4}}]}
    inputs = trace(tmp_path, "job,submit,nodes,gpus", "a,0,2,4", nodes=nodes)
    assert values(inputs, "label") == ["GROUP(4) + nodes=2"]


@pytest.mark.parametrize(
    ("cell", "seconds"), [("0.041666667", 3600), ("0.0625", 5400), ("1.041666667", 90_000)]
)
def test_fractions_of_a_day(tmp_path, cell, seconds):
    row = f"a,8,2024-03-05 14:00,{cell}"
    assert "name the column duration_d" in deferred(trace(tmp_path, "job,gpus,submit,duration", row)).message
    assert values(trace(tmp_path, "job,gpus,submit,duration_d", row), "lasts") == [pytest.approx(seconds)]
    assert values(trace(tmp_path, "job,gpus,submit,duration_s", row), "lasts") == [float(cell)]
    (warning,) = trace(tmp_path, "job,gpus,submit,duration", f"a,8,0,{cell}").trace_warnings
    assert "fractions of a day, but are read as seconds" in warning


@pytest.mark.parametrize("cells", [("0.5", "90.25", "3600"), ("250ms", "0.5s"), ("12.3456789",), ("0", "0")])
def test_plain_seconds_are_no_days(tmp_path, cells):
    rows = (f"j{number},1,2024-03-05,{cell}" for number, cell in enumerate(cells))
    inputs = trace(tmp_path, "job,gpus,submit,duration", *rows)
    assert (len(inputs.timed_requests), inputs.trace_warnings) == (len(cells), ())


@pytest.mark.parametrize(
    ("header", "rows", "names", "words"),
    [
        ("job", ("a", "b", "a", "a#2", "a"), ["a", "b", "a#3", "a#2", "a#4"], "numbered"),
        ("job_id,job_name", ("7,a", "8,a", "9,b"), ["7", "8", "9"], "named by its job_id"),
        ("name,id", ("a,7", "a,7"), ["7", "7#2"], "numbered"),
        ("job_id,job_name", ("7,a", "8,b"), ["a", "b"], "arrives is submit"),
        ("job_id,job_name", ("7,", "8,", "9,b"), ["7", "8", "b"], "arrives is submit"),
        ("job,count", ("a,1", "a,"), ["a-0", "a"], "arrives is submit"),
    ],
)
def test_repeated_names(tmp_path, header, rows, names, words):
    inputs = trace(tmp_path, f"{header},gpus,submit,lasts", *(f"{row},1,0,5" for row in rows))
    assert values(inputs, "name") == names
    assert any(words in note for note in inputs.trace_notes)


def test_names_may_not_repeat_in_a_table_with_no_times(tmp_path):
    assert "duplicate request name a" in refusal(save(tmp_path, "jobs.csv", "job,gpus\na,1\na,1")).message


def test_an_unclear_order_of_dates_says_how_to_settle_it(tmp_path):
    message = deferred(trace(tmp_path, "job,gpus,submit", "a,8,3/5/24 14:00")).message
    assert "2024-03-05 if the month is first, or 2024-05-03 if the day is" in message
    assert "yyyy-mm-dd" in message
