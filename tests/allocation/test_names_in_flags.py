"""What the names given to `drain`, `fail` and `release` stand for."""

import pytest

import cosa_lattice as cl

NODES = [cl.Node(f"gpu{number}", 4) for number in range(1, 13)]


def cordoned(plan):
    return [node.name for node in plan.cluster.nodes if node.cordoned]


@pytest.mark.parametrize("flag", ["drain", "fail"])
@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("gpu[10-12]", "gpu10 gpu11 gpu12"),
        ("gpu[12]", "gpu12"),
        ("gpu[1,9-10],gpu3", "gpu1 gpu3 gpu9 gpu10"),
        ("gpu1?", "gpu10 gpu11 gpu12"),
        ("*[1-2]", "gpu1 gpu2 gpu11 gpu12"),
    ],
)
def test_brackets_are_a_host_list(flag, text, names):
    assert cordoned(cl.allocate(NODES, **{flag: text})) == names.split()


def test_an_exact_name_wins():
    assert cordoned(cl.allocate(NODES, cl.Node("gpu[1-2]"), drain="gpu[1-2]")) == ["gpu[1-2]"]
    assert cordoned(cl.allocate(NODES, cl.Node("gpu1:0"), fail="gpu1:0")) == ["gpu1:0"]


def test_a_list_releases_the_work_that_it_names():
    running = [cl.Work(f"job-{n}", [cl.Placement("gpu1")]) for n in (1, 2, 10, 11)]
    left = cl.Cluster(NODES, running).release("job-[10-11]").running
    assert [work.name for work in left] == ["job-1", "job-2"]


@pytest.mark.parametrize(
    ("text", "busy"),
    [
        ("gpu1:0,1", {"gpu1": (0, 1)}),
        ("gpu1:0,2-3", {"gpu1": (0, 2, 3)}),
        ("gpu[2,11]:[1-2]", {"gpu2": (1, 2), "gpu11": (1, 2)}),
    ],
)
def test_several_devices_fail_at_once(text, busy):
    assert {node.name: node.busy for node in cl.allocate(NODES, fail=text).cluster.nodes if node.busy} == busy


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("gpu[12-13]", "no node has the name gpu13"),
        ("gpu[2-1]", "no node has that name"),
        ("[g]pu1", "no node has that name"),
        ("gpu1:3-1", "rising ranges"),
        ("gpu1:first", "device numbers"),
        ("gpu1:0-999999999999", "cannot fail gpu1:999999999999"),
    ],
)
def test_what_names_nothing_is_an_error(text, words):
    with pytest.raises(cl.InputError, match=words):
        cl.allocate(NODES, fail=text)
