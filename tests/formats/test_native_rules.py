"""Placement rules, queues and budgets in native files and tables."""

import random
from fractions import Fraction

import pytest
from reading import assert_reads_back, refusal, save

import cosa_lattice as cl
from cosa_lattice.formats.loading.load import load

NODE = {"nodes": [{"name": "n", "devices": 8, "resources": {"cpu": 8, "memory": "64Gi"}}]}


def request(**keys):
    return load({"requests": [{"name": "r", **keys}]}).requests[0]


def test_a_file_with_rules_queues_and_pinned_work(tmp_path):
    text = """
    nodes:
      - {name: "gpu[01-04]", devices: 8, labels: {rack: r1, pool: batch}, taints: [team=red]}
      - {name: spare, devices: 8, cordoned: true}
    queues:
      - {name: speech, quota: {devices: 16}, limit: {devices: 24, cpu: 200}}
    running:
      - {name: old, node: gpu01, devices: [0, 1], need: "GROUP(2)", priority: 1, queue: speech}
      - {name: database, node: gpu02, devices: [0], pinned: true}
    requests:
      - {name: train, need: "GROUP(8)", gang: 2, within: rack, apart: node, where: {pool: [batch]},
         tolerates: [team=red]}
      - {name: serve, any_of: ["GROUP(H100,1)", "GROUP(A100,2)"], queue: speech}
    """
    loaded = load(save(tmp_path, "rules.yaml", text))
    cluster = loaded.cluster
    assert [(node.taints, node.cordoned) for node in cluster.nodes] == [(("team=red",), False)] * 4 + [
        ((), True)
    ]
    assert cluster.queues == (cl.Queue("speech", {"devices": 16}, {"devices": 24, "cpu": 200}),)
    assert [(work.request, work.pinned) for work in cluster.running] == [
        (cl.Request("old", "GROUP(2)", priority=1, queue="speech"), False),
        (None, True),
    ]
    rules = {"apart": "node", "where": {"pool": "batch"}, "tolerates": "team=red"}
    assert loaded.requests == (
        cl.Request("train", "GROUP(8)", gang=2, within="rack", **rules),
        cl.Request("serve", any_of=["GROUP(H100,1)", "GROUP(A100,2)"], queue="speech"),
    )


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"near": {"labels": {"app": "db"}}}, {"near": [cl.Affinity({"app": "db"}, "node")]}),
        ({"Away-From": [{"labels": "app=a", "within": "z"}]}, {"away_from": cl.Affinity({"app": "a"}, "z")}),
        ({"spread": {"labels": {}, "skew": "2"}}, {"spread": cl.Spread({}, skew=2)}),
        ({"member_of": 7}, {"member_of": cl.Gang("7")}),
        ({"member_of": {"name": "g", "least": 2}}, {"member_of": cl.Gang("g", 2)}),
        ({"apart": True}, {"apart": "node"}),
        ({"apart": False, "blocked": False}, {}),
        ({"tolerates": "a = b, c:NoSchedule"}, {"tolerates": ["a=b", "c:NoSchedule"]}),
        ({"unchecked": "a, b"}, {"unchecked": ["a, b"]}),
        ({"managed_by": "Slurm", "uid": 12}, {"managed_by": "slurm", "uid": "12"}),
        ({"any_of": "GROUP(A|B,1) or GROUP(2), ARRAY(2)"}, {"any_of": ["GROUP(A|B,1)", "GROUP(2),ARRAY(2)"]}),
        ({"where": "a=x|y; b != z"}, {"where": {"a": ["x", "y"], "b": {"not": "z"}}}),
        ({"where": "a>2,a<5"}, {"where": {"a": {"above": 2, "below": 5}}}),
        ({"where": ["a=*", "b!=*"]}, {"where": [{"a": {"exists": True}}, {"b": {"exists": False}}]}),
    ],
)
def test_short_spellings(written, meant):
    assert request(**written) == cl.Request("r", **meant)


@pytest.mark.parametrize("value", ["true", "True", "7", "007", "1.10", "1e3", "no", '""', "e\u0301"])
def test_a_selector_matches_the_label_that_is_spelt_like_it(value, tmp_path):
    text = f"nodes: [{{name: n, labels: {{a: {value}}}}}]\nrequests: [{{name: r, where: {{a: {value}}}}}]"
    loaded = load(save(tmp_path, "a.yaml", text))
    assert loaded.requests[0].where.matches(loaded.cluster.nodes[0].labels)


def test_copies_that_are_kept_apart_know_each_other(tmp_path):
    table = save(
        tmp_path, "jobs.csv", "name,need,count,apart\na,GROUP(1),2,yes\nb,GROUP(1),2,yes\nc,GROUP(1),2,\n"
    )
    assert [each.copy_of for each in load(table).requests] == ["a", "a", "b", "b", None, None]
    assert request(count=2, apart="rack", copy_of="own").copy_of == "own"


@pytest.mark.parametrize(
    ("key", "line", "words"),
    [
        ("requests", "where: {pool: {nott: a}}", "Did you mean not?"),
        ("requests", "where: {pool: }", "takes a value"),
        ("requests", "where: batch", "no test of a label"),
        ("requests", "where: pool=a,b", "no test of a label"),
        ("requests", "where: {cores: {above: many}}", "whole number"),
        ("requests", "near: {within: rack}", "has no labels"),
        ("requests", "near: [db]", "needs keys and values"),
        ("requests", "spread: {labels: {}, skew: 0}", "skew"),
        ("requests", "member_of: {name: g, size: 2}", "unknown key 'size'"),
        ("requests", "tolerates: [{key: a}]", "one text"),
        ("requests", "any_of: []", "at least one need"),
        ("requests", "any_of: [GRUOP(1)]", "GRUOP"),
        ("requests", "managed_by: lsf", "no manager"),
        ("nodes", "taints: [=red]", "has no key"),
        ("nodes", "cordoned: soon", "true or false"),
        ("queues", "quota: 16", "{devices: 16"),
        ("queues", "limit: {devices: -1}", "no quantity"),
        ("budgets", "labels: 3", "give labels"),
    ],
)
def test_an_error_has_its_line(key, line, words, tmp_path):
    error = refusal(save(tmp_path, "bad.yaml", f"{key}:\n  - name: x\n    {line}\n"))
    assert (error.origin.line, words in error.message) == (3, True), error


def test_queues_count_in_the_nodes_names_and_units():
    queue = {
        "name": "q",
        "quota": {"Devices": "1/2", "cpu_milli": 1500},
        "limit": {"memory_gib": 2, "cpu": 0},
    }
    assert load(NODE, {"queues": [queue]}).cluster.queues == (
        cl.Queue("q", {"devices": Fraction(1, 2), "cpu": Fraction(3, 2)}, {"memory": 2**31, "cpu": 0}),
    )
    assert "Did you mean devices?" in load(NODE, cl.Queue("q", limit={"gpus": 1})).warnings[0]


def test_queues_and_budgets_outlast_any_order_of_loading(tmp_path):
    queue, budget = cl.Queue("q", limit={"devices": 1}), cl.DisruptionBudget("b", {"app": "a"}, 1)
    alone = load(queue, budget)
    assert_reads_back(alone, tmp_path)
    for inputs in [(NODE, alone), (NODE, tmp_path / "back.yaml"), (load(NODE, alone).cluster,)]:
        cluster = load(*inputs).cluster
        assert (cluster.queues, cluster.budgets) == ((queue,), (budget,))


def test_a_queue_replaces_only_that_of_a_state():
    old, new = cl.Queue("q", limit={"devices": 1}), cl.Queue("q", limit={"devices": 2})
    loaded = load(new, load(NODE, old).cluster)
    assert loaded.cluster.queues == (new,) and "replaced" in loaded.notes[-1]
    assert "duplicate queue" in str(refusal(NODE, old, new))


def test_rules_in_tables(tmp_path):
    nodes = 'name,devices,taints,cordoned\na,8,"team=red, gpu:NoSchedule",\nb,8,<none>,TRUE\nc,8,,x\nd,8,,0\n'
    jobs = """
    name,gpus,any_of,where,tolerates,apart,queue
    one,2,,pool=a|b; zone!=west,team,rack,q
    two,,"GROUP(H100,1) | SHARE(0,5)",,*,no,
    """
    loaded = load(save(tmp_path, "a.csv", nodes), save(tmp_path, "b.csv", jobs), cl.Queue("q"))
    assert [(node.taints, node.cordoned, node.labels) for node in loaded.cluster.nodes] == [
        (("team=red", "gpu:NoSchedule"), False, {}),
        ((), True, {}),
        ((), True, {}),
        ((), False, {}),
    ]
    where = {"pool": ["a", "b"], "zone": {"not": "west"}}
    assert loaded.requests == (
        cl.Request("one", "GROUP(2)", where=where, tolerates="team", apart="rack", queue="q"),
        cl.Request("two", any_of=["GROUP(H100,1)", "SHARE(0.5)"], tolerates="*"),
    )
    assert not loaded.warnings


def test_a_table_that_uses_the_words_otherwise_reads_as_before(tmp_path):
    nodes = save(tmp_path, "nodes.csv", "name,devices,queue,cordoned\na,8,long,last May\n")
    jobs = save(tmp_path, "jobs.csv", "name,gpus,where,queue,queued,part\nr,1,Paris,long,Monday,two\n")
    for loaded in (load(nodes, jobs), load(nodes, load(jobs))):
        assert loaded.cluster.nodes == (cl.Node("a", 8, labels={"queue": "long", "cordoned": "last May"}),)
        assert loaded.requests == (cl.Request("r", "GROUP(1)"),)
        assert "the column queue is not read" in loaded.warnings[-1]


def test_a_stray_cell_in_a_column_of_rules_is_an_error(tmp_path):
    jobs = save(tmp_path, "jobs.csv", "name,gpus,where\na,1,pool=a\nb,1,pool b\n")
    assert refusal(jobs).origin.line == 3


WORDS = ("a", "true", "007", "1e3", "null", "x/y.z", "no", "*", "é", "a: b", "[x", "-1", "node")


def draw_selector(chance):
    def test():
        values = chance.sample([*WORDS, ""], chance.randrange(3))
        tests = {"in": values, "not": values[:1], "exists": chance.random() < 0.5, "above": 0, "below": -3}
        return dict(chance.sample(sorted(tests.items()), chance.randint(1, 3)))

    return [
        {label: test() for label in chance.sample(WORDS, chance.randrange(3))}
        for _ in range(chance.randrange(3))
    ]


def some(chance, **values):
    return {key: value for key, value in values.items() if chance.random() < 0.4}


def draw_request(chance, name):
    def word():
        return chance.choice(WORDS)

    def affinities():
        return [cl.Affinity(draw_selector(chance), word()) for _ in range(chance.randint(1, 2))]

    spread = some(chance, across=word(), skew=2, min_domains=3, ignores_where=True, ignores_taints=False)
    needs = chance.sample(["GROUP(1)", "GROUP(X|Y,1), SHARE(1/3)", "ARRAY(2)", ""], 2)
    rules = some(
        chance,
        priority=-2,
        resources={"cpu": Fraction(1, 3)},
        where=draw_selector(chance),
        tolerates=chance.sample(["*", "a=b", "a=", "c:NoExecute", "007"], 2),
        labels={word(): word(), "empty": ""},
        near=affinities(),
        away_from=affinities(),
        spread=cl.Spread(draw_selector(chance), **spread),
        member_of=cl.Gang(word(), **some(chance, least=2, within=word())),
        unchecked=[word(), "a claim, which is absent; add it"],
        managed_by=chance.choice(["kubernetes", "slurm"]),
        **{key: word() for key in ("within", "apart", "copy_of", "queue", "blocked", "uid")},
    )
    return cl.Request(name, **chance.choice([{"need": needs[0]}, {"any_of": needs}]), **rules)


@pytest.mark.parametrize("seed", range(60))
def test_all_that_is_written_reads_back(seed, tmp_path):
    chance = random.Random(seed)
    nodes = [
        cl.Node(
            name, 12, "X", resources={"cpu": 4}, **some(chance, taints=["a=b:NoExecute", "7"], cordoned=True)
        )
        for name in "mn"
    ]
    asked = [draw_request(chance, f"w{n}") for n in range(4)]
    running = [
        cl.Work(
            each.name,
            cl.Placement(chance.choice("mn"), resources=each.resources),
            **some(chance, request=each, pinned=True),
        )
        for each in asked
    ]
    amounts = {"devices": Fraction(7, 3), "cpu": 0}
    queues = [
        cl.Queue("top"),
        cl.Queue(
            "q", **some(chance, quota=amounts, limit=amounts, parent="top", labels=draw_selector(chance))
        ),
    ]
    budget = cl.DisruptionBudget("b", draw_selector(chance), chance.randrange(2))
    cluster = cl.Cluster(nodes, running, queues=queues, budgets=[budget])
    loaded = load(cluster, [draw_request(chance, f"r{n}") for n in range(4)])
    assert loaded.cluster == cluster
    assert_reads_back(loaded, tmp_path)
