"""Durations and dates, and the times of requests in native files and tables."""

from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from reading import assert_reads_back, refusal, save

import cosa_lattice as cl
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.times import duration, moment
from cosa_lattice.formats.loading.load import load

NODES = {"nodes": [{"name": "n", "devices": 4}]}
TWO_PM = datetime(2024, 3, 5, 14)


def times(inputs):
    return [(r.arrives, r.lasts, r.time_limit, r.recorded_wait) for r in inputs.timed_requests]


def table(folder, header, *rows, others=(), separator=","):
    lines = [f"name{separator}num_gpu{separator}{header}"]
    lines += (f"j{number}{separator}1{separator}{row}" for number, row in enumerate(rows))
    return load(NODES, *others, save(folder, "trace.csv", "\n".join(lines)))


def deferred(inputs):
    with pytest.raises(InputError) as caught:
        inputs.timed_requests  # noqa: B018
    return caught.value


@pytest.mark.parametrize(
    "value",
    [
        *(5400, 5400.0, "5400", "5.4e3", "5400s", "90m", "90 min", "90 Minutes", "1.5h", "1h30m", "1h 30m"),
        *("1 hour, 30 minutes", "0.0625d", "01:30:00", "1:30:00", "0-01:30:00", "0-01:30", "PT1H30M"),
        *("0 days 01:30:00", "P0DT90M", "5400000ms", timedelta(minutes=90)),
    ],
)
def test_an_hour_and_a_half(value):
    assert duration(value) == 5400


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("1-02:00:00", 93_600), ("1 day, 2:00:00", 93_600), ("48:00:00", 172_800), ("0:00:01.5", 1.5), (0, 0)],
)
def test_other_durations(value, seconds):
    assert duration(value) == seconds


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("1:30", "write 1h30m or 1m30s"),
        *((each, "0 or more") for each in (-1, "-5m")),
        *(
            (each, "no duration")
            for each in ("", "soon", "1h30", "30m1h", "P1M", "1:75:00", "3/5", True, [1])
        ),
        *((each, "not within") for each in (10**400, float("nan"), float("inf"), "1e13")),
    ],
)
def test_bad_durations(value, words):
    with pytest.raises(InputError, match=words):
        duration(value)


@pytest.mark.parametrize(
    "value",
    [
        *("2024-03-05T14:00:00", "2024-03-05 14:00", "2024/03/05 14:00", "2024-3-5 2pm", "05.03.2024 14:00"),
        *("5 March 2024 14:00", "March 5th, 2024 at 2:00 PM", "05-Mar-24 14:00", "Tue Mar  5 14:00:00 2024"),
        *("20240305T140000", "20240305140000", 202403051400, TWO_PM),
    ],
)
def test_dates(value):
    assert moment(value) == TWO_PM


def test_zones_fractions_and_midnight():
    assert moment("2024-03-05T14:00:00Z") == moment("2024-03-05 14:00 UTC") == TWO_PM.replace(tzinfo=UTC)
    assert (
        moment("2024-03-05T19:30:00+05:30") == moment("2024-03-05 09:00 -0500") == TWO_PM.replace(tzinfo=UTC)
    )
    assert moment("2024-03-05 14:00:00.123456789") == TWO_PM.replace(microsecond=123_456)
    assert moment("3/25/2024 12:05 AM") == datetime(2024, 3, 25, 0, 5)
    assert moment("3/25/24") == datetime(2024, 3, 25)
    assert moment("25/3/2024 12:05 PM") == datetime(2024, 3, 25, 12, 5)
    assert moment("2024-03-05") == moment(date(2024, 3, 5)) == datetime(2024, 3, 5)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("3/5/2024", "day or its month first"),
        ("24-03-05", "year first or last"),
        ("24/03/05", "year first or last"),
        ("2024-02-30", "out of range"),
        ("2024-03-05 14:00 CST", "as an offset"),
        ("2024-03-05 14:00 PM", "1..12"),
        ("yesterday", "no time"),
    ],
)
def test_bad_dates(value, words):
    with pytest.raises(InputError, match=words):
        moment(value)


NATIVE = """
    nodes: [{name: n, devices: 4}]
    running:
      - {name: old, node: n, devices: [0], lasts: 5m}
    requests:
      - name: a
        need: GROUP(1)
        arrives: 2024-03-05T14:00:00+01:00
        lasts: 01:30:00
        time_limit: 1-02:00:00
        recorded_wait: 0
      - {name: b, need: "GROUP(1)", count: 2, arrives: 1h, lasts: -0.5, time_limit: unlimited}
"""


def test_native_times_read_back(tmp_path):
    inputs = load(save(tmp_path, "trace.yaml", NATIVE))
    date = TWO_PM.replace(tzinfo=timezone(timedelta(hours=1)))
    assert times(inputs) == [(date, 5400, 93_600, 0), *2 * [(3600, -0.5, None, None)]]
    assert inputs.cluster.running[0].request.lasts == 300
    assert_reads_back(inputs, tmp_path)


def test_the_state_keeps_times(tmp_path):
    inputs = load(save(tmp_path, "trace.yaml", NATIVE))
    cl.allocate(inputs).save(tmp_path / "plan")
    stored = {work.name: work.request for work in load(tmp_path / "plan" / "state.json").cluster.running}
    assert {name: each.lasts for name, each in stored.items()} == {
        "old": 300,
        "a": 5400,
        "b-0": -0.5,
        "b-1": -0.5,
    }
    assert stored["a"].arrives == inputs.requests[0].arrives


def test_a_native_fault_has_its_line(tmp_path):
    error = refusal(save(tmp_path, "trace.yaml", NATIVE.replace("01:30:00", "1:30")))
    assert error.origin.line == 8
    assert "lasts of request a: 1:30 may be" in error.message


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("arrives,lasts,time_limit,recorded_wait", "10,5m,1h,2", (10, 300, 3600, 2)),
        ("Submit Time,Runtime (h)", "0,1.5", (0, 5400, None, None)),
        ("arrival_ms,duration_min,TimelimitRaw", "1500,2,3", (1.5, 120, 180, None)),
        ("submit,walltime", "0,00:10:00", (0, 600, None, None)),
        ("submit,walltime,elapsed", "0,00:10:00,70", (0, 70, 600, None)),
        ("submit,start,end", "10,30,100", (10, 70, None, 20)),
        ("submit,start,end,lasts", "10,30,100,5", (10, 5, None, 20)),
        ("submit,end", "10,100", (10, 90, None, None)),
        ("submit,start,end", "10,,100", (10, 90, None, None)),
        ("started_at,finished_at", "30,100", (30, 70, None, None)),
        ("submit,start,end", "10,30,Unknown", (10, None, None, 20)),
        ("submit,start,end", "10,30,25", (10, -5, None, 20)),
        ("submit,start,end", "1709647200,0,1709647300", (1_709_647_200, 100, None, None)),
        ("submit,start,end", "10,-1,-1", (10, None, None, None)),
        ("submit,start,end", "0,0,7", (0, 7, None, 0)),
        ("submit,start,end", "2024-03-05 14:00,1970-01-01 01:00,2024-03-05 14:01", (TWO_PM, 60, None, None)),
        ("job_id,submit,end", "7,10,100", (10, 90, None, None)),
        ("submit,start,end", "10,5,25", (10, 20, None, None)),
        ("submit_date,submit_time,lasts", "2024-03-05,14:00,9", (TWO_PM, 9, None, None)),
        ("submit,end", "2024-03-05 14:00,2024-03-06 14:01", (TWO_PM, 86_460, None, None)),
        ("qos,creation_time,deletion_time,scheduled_time", "LS,10,100,30", (10, 90, None, 20)),
        ("creation_time,deletion_time,scheduled_time", "10,100,", (10, 90, None, None)),
    ],
)
def test_columns(tmp_path, header, row, expected):
    inputs = table(tmp_path, header, row)
    assert times(inputs) == [expected]
    assert not inputs.requests[0].resources
    assert not inputs.warnings
    assert_reads_back(inputs, tmp_path)


def test_equal_rows_and_copies_have_their_own_times(tmp_path):
    inputs = table(tmp_path, "count;arrives;lasts_h", "2;1;0,5", "2;2;", ";;1", ";4;2", separator=";")
    assert [each[:2] for each in times(inputs)] == [
        *2 * [(1, 1800)],
        *2 * [(2, None)],
        (None, 3600),
        (4, 7200),
    ]


@pytest.mark.parametrize(("last", "first"), [("3/25/2024", TWO_PM), ("25/5/2024", datetime(2024, 5, 3, 14))])
def test_any_date_of_a_table_settles_the_order_of_all(tmp_path, last, first):
    inputs = table(tmp_path, "submit,end", "3/5/2024 2:00 PM,", f"2024-03-01,{last}")
    assert times(inputs)[0][0] == first
    assert any(f"first, as in '{last}' on line 3" in note for note in inputs.trace_notes)


@pytest.mark.parametrize(
    ("rows", "line", "words"),
    [
        (("0,5", "0,soon"), 3, "column lasts: 'soon' is no duration"),
        (("0,1:30",), 2, "1h30m or 1m30s"),
        (("3/5/2024,1", "4/5/2024,1"), 2, "day or its month first"),
        (("3/25/2024,1", "25/3/2024,1"), 3, "'25/3/2024' on line 3 has its day first"),
        (("2024-03-05,1", "60,1"), 3, "is a date with no zone"),
        (("2024-03-05 14:00,1", "2024-03-05 14:00Z,1"), 3, "is a date with a zone"),
        (("45356.5833333333,1", "45357,1"), 1, "seem to be dates"),
        (("45356.25,1", "45356.5833,1"), 1, "seem to be dates"),
        (("20240305,1", "20240306,1"), 1, "seem to be dates"),
    ],
)
def test_unreadable_times_stop_only_a_replay(tmp_path, rows, line, words):
    inputs = table(tmp_path, "arrives,lasts", *rows)
    assert inputs.requests == table(tmp_path, "note,comment", *rows).requests
    for each in (inputs, load(inputs)):
        assert words in deferred(each).message
        assert deferred(each).origin.line == line


@pytest.mark.parametrize(
    ("header", "row"), [("submit_date,submit_time", "2024-03-05,1400"), ("date,start", "2024-03-05,14:00:00")]
)
def test_a_time_of_day_is_not_read_without_its_day(tmp_path, header, row):
    assert "has no day" in deferred(table(tmp_path, f"{header},lasts", f"{row},60")).message


@pytest.mark.parametrize("header", ["devices,start_date,end_date", "gpus,created,deleted"])
def test_nodes_may_have_dates(tmp_path, header):
    save(tmp_path, "fleet.csv", f"name,{header}\nn,4,2024-01-01,2025-01-01")
    save(tmp_path, "outages.csv", "name,submitted,end\npower,2024-01-01,2024-01-02")
    inputs = load(tmp_path)
    assert ([node.devices for node in inputs.cluster.nodes], inputs.requests) == ([4], ())


def test_a_resource_of_the_nodes_is_no_time(tmp_path):
    nodes = {"nodes": [{"name": "m", "devices": 1, "resources": {"runtime": 8}}]}
    inputs = table(tmp_path, "arrives,runtime", "7,5", others=[nodes])
    assert inputs.requests[0].resources == {"runtime": 5}
    assert times(inputs) == [(7, None, None, None)]


def test_times_show_that_a_table_holds_requests(tmp_path):
    inputs = load(save(tmp_path, "march.csv", "name,gpus,submit,duration\na,2,0,60"))
    assert (inputs.cluster, times(inputs), inputs.warnings) == (None, [(0, 60, None, None)], ())


@pytest.mark.parametrize("column", ["queue", "qos"])
def test_a_queue_that_the_inputs_lack_is_a_label_only_in_a_replay(tmp_path, column):
    inputs = table(tmp_path, f"arrives,{column}", "0,red", "1,", "2,blue")
    for each in (inputs, load(inputs)):
        assert [(r.queue, r.labels) for r in each.requests] == 3 * [(None, {})]
        assert [r.labels.get("queue") for r in each.timed_requests] == ["red", None, "blue"]
        assert any("one batch" in note for note in each.notes)
        assert not any("one batch" in note for note in each.trace_notes)
        assert (len(each.warnings), each.trace_warnings) == (column == "queue", ())
