"""Replaying only the jobs that arrive in a window, and traces with a stray time."""

from datetime import date, datetime, timedelta, timezone

import pytest
from replay_traces import nodes_of

import cosa_lattice as cl
from cosa_lattice.allocation.replay.preparation import prepare
from cosa_lattice.allocation.replay.seeds import mean_gap

NOON = datetime(2024, 3, 5, 12)
HOURLY = [NOON + timedelta(hours=hours) for hours in range(4)]
ZONED = [each.replace(tzinfo=timezone(timedelta(hours=2))) for each in HOURLY]


def requests(arrivals, lasts=3600, **fields):
    return [
        cl.Request(f"j{n}", "GROUP(4)", arrives=at, lasts=lasts, **fields) for n, at in enumerate(arrivals)
    ]


def replayed(arrivals, **options):
    return cl.replay(nodes_of(4), requests(arrivals), method="backfill", **options)


@pytest.mark.parametrize(
    ("arrivals", "opens", "closes"),
    [
        ([0, 3600, 7200, 10_800], "1h", 10_800),
        (HOURLY, "2024-03-05 13:00", HOURLY[3]),
        (HOURLY, "1h", "3h"),
        (ZONED, "2024-03-05 13:00", "2024-03-05T13:00Z"),
    ],
)
def test_a_window_has_its_start_and_not_its_end(arrivals, opens, closes):
    result = replayed(arrivals, arrives_from=opens, arrives_until=closes, speedup=2)
    assert [(each.name, each.wait) for each in result.requests] == [("j1", 0), ("j2", 1800)]
    assert "leaves out 1 earlier and 1 later" in result.notes[0]
    assert result.start_date == (None if arrivals[0] == 0 else arrivals[1])


def test_a_job_with_no_arrival_is_in_every_window():
    assert [each.name for each in replayed([None, 5, 50], arrives_from=10).requests] == ["j0", "j2"]


def test_a_gang_that_the_window_cuts_starts_without_the_others_unless_it_needs_them():
    def states(gang):
        members = requests([0, 10], member_of=gang)
        return [each.state for each in cl.replay(nodes_of(4, 4), members, arrives_until=5).requests]

    assert (states("g"), states(cl.Gang("g", least=2))) == (["done"], ["never_served"])


@pytest.mark.parametrize(
    ("arrivals", "options", "words"),
    [
        ([0, 5], {"arrives_from": "soon"}, "the start of the window: 'soon' is no time"),
        ([0, 5], {"arrives_from": 5, "arrives_until": 5}, "end after it begins"),
        ([0, 5], {"arrives_until": "2024-03-05"}, "the trace has none; give seconds"),
        ([None], {"arrives_until": 5}, "no request has a time of arrival"),
        (HOURLY, {"arrives_until": "2024-03-05T13:00Z"}, "has a time zone"),
        (HOURLY, {"arrives_from": date(2025, 1, 1)}, "from 2024-03-05 12:00:00 to 2024-03-05 15:00:00"),
    ],
)
def test_a_bad_window_is_refused(arrivals, options, words):
    with pytest.raises(cl.InputError, match=words):
        replayed(arrivals, **options)


@pytest.mark.parametrize(
    ("stray", "words"),
    [
        (datetime(1970, 1, 1), "before that gap: j2;.*--from"),
        (datetime(2099, 1, 1), "after that gap: j2;.*--until"),
    ],
)
def test_a_stray_date_is_named_and_leaves_the_seeds_their_queue(stray, words):
    with pytest.warns(cl.InputWarning, match=words):
        result = replayed(
            [NOON, NOON + timedelta(minutes=10), stray, NOON + timedelta(minutes=20)], seeds=3, jobs=1
        )
    # The three others arrive within 40 minutes in any seed, and the last starts 2 hours after the first.
    assert result.seeds["backfill"].ranges["max"][0] >= 80 * 60


def test_a_quiet_night_or_an_even_trace_is_not_warned_of():
    assert replayed([0, 60, 50_000]).warnings == replayed([n * 200_000 for n in range(4)]).warnings == ()


@pytest.mark.filterwarnings("ignore::cosa_lattice.InputWarning")
@pytest.mark.parametrize(
    ("arrivals", "gap"),
    [
        ([0, 10, 40, 60], 20),
        ([-1e9, *range(0, 100, 10), 1e8, 1e9], 10),
        ([*[0] * 50, *[600] * 50, 1200], 12),
        ([-1e9, *[0] * 50, *[600] * 50, 1200], 12),
        ([*[0] * 50, *[600] * 51], 6),
        ([-1e9, *[0] * 50], 51 * 3600 / 50),
        ([7, 7], 0),
    ],
)
def test_the_mean_gap_is_without_outliers(arrivals, gap):
    assert mean_gap(prepare(cl.Cluster(nodes_of(4)), requests(arrivals)).trace) == pytest.approx(gap)
