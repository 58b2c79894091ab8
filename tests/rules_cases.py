"""Seeded tiny batches for `rules_oracle`. Each has a few kinds of rule, drawn thickly enough to bind."""

import random
from dataclasses import replace
from fractions import Fraction

from allocation_oracle import QUARTERS, devices_after
from rules_meanings import CORDON
from rules_oracle import Case, Oracle, devices_of, needs_of, resources_left, steps_of

import cosa_lattice as cl
from cosa_lattice.allocation.node.terms import Share, Slice

RULES = (
    *("where", "taints", "cordons", "apart", "copies", "any_of", "blocked", "limits"),
    *("away_from", "near", "spread", "member_of", "quotas") * 2,
)
WHOLE = ("GROUP(1)", "GROUP(1)", "GROUP(1)", "GROUP(2)", "GROUP(2)", "GROUP(3)", "")
NEEDS = (
    WHOLE,
    WHOLE,
    ("GROUP(1)", "GROUP(1)", ""),
    (*WHOLE, "GROUP(a,1)", "GROUP(b,2)", "SINGLETON(2)", "GROUP(1), GROUP(2)", "GROUP(4)"),
    ("GROUP(1)", "GROUP(1)", "ARRAY(2)", "ARRAY(2)", "ARRAY(3)", "CLIQUE(2)"),
    ("SHARE(0.3)", "SHARE(0.5)", "SHARE(0.6)", "SHARE(0.7)", "GROUP(1)", "GROUP(2)"),
    ("SLICE(q)", "SLICE(q)", "SLICE(h)", "SLICE(h)", "SLICE(w)", "GROUP(1)", "SHARE(0.5)"),
)
WHERE = (
    {"zone": "east"},
    {"zone": {"not": "east"}},
    {"rack": ["x", "z"]},
    {"rack": {"exists": False}},
    {"rack": {"exists": True}, "node": {"not": "n1"}},
    {"node": ["n0", "n2"]},
    {"age": {"above": 1}},
    [{"age": {"below": 2}}, {"zone": "west"}],
)
TAINTS = ("team=red", "team=blue:NoExecute", "spot", "team=red:NoSchedule", "slow:PreferNoSchedule")
TOLERATIONS = ("team", "team=red", "team=blue:NoSchedule", "team:NoExecute", "spot", "spot=", "*")
SOUGHT = (
    *({"app": "a"}, {"app": "a"}, {"app": "b"}, {"app": ["a", "b"]}),
    *({"app": {"not": "a"}}, {}, [{"app": "b"}, {"tier": "web"}]),
)
DOMAINS = ("node", "node", "rack", "zone")
MOST_EXTRA_PIECES = 4
"""Besides one for each request and running work. It keeps the search short."""


def random_case(seed):
    """Most draws are dull, so a few are tried for one in which the plan has something to decide."""
    draw = _Draw(random.Random(f"rules {seed}"))
    for _ in range(draw.pick([1, 6, 12, 12])):
        if _is_lively(case := draw.case()):
            break
    return case


def _is_lively(case):
    best = Oracle(case).best()
    if case.moves:
        return best.minus_moves < 0
    if any(queue.quota for queue in case.cluster.queues):
        return any(level.within_quota[0] for level in best.by_priority) and best.total < len(case.requests)
    return best.total > 0


class _Draw:
    def __init__(self, chance):
        self.chance, self.pick = chance, chance.choice
        self.rules = set(chance.sample(RULES, self.pick([0, 1, 1, 2, 2, 3, 4, 8])))
        if self.maybe(0.25):  # the rules between pieces are the hardest, and most so together
            self.rules |= set(chance.sample(["near", "spread", "away_from", "member_of", "any_of"], 2))
        self.needs = self.pick(NEEDS)
        self.priorities = self.pick([[0], [0], [0, 1], [0] if "quotas" in self.rules else [0, 1, 2]])
        self.cpus = self.pick([[0], [0, 1, 1, 2, Fraction(5, 2)]])
        self.memories = self.pick([[0], [0], [0, 1, 2, 3]])
        # A case has few rules of each kind, so that several pieces of work hold the same one.
        self.affinities = [cl.Affinity(self.pick(SOUGHT), self.pick(DOMAINS)) for _ in range(4)]
        self.spreads = [self.spread() for _ in range(2)]
        self.gangs = [
            cl.Gang(name, self.pick([None, None, 1, 2, 2, 3]), self.pick([None, None, *DOMAINS[1:]]))
            for name in "gh"
        ]
        self.copies_apart = self.pick(DOMAINS)
        kinds = ["moves", "moves", "preempt", "preempt", "drain", "fail"]
        self.kinds = chance.sample(kinds, self.pick([0, 0, 0, 1, 1, 2, 3]))
        self.spare_pieces = 0

    def maybe(self, odds):
        return self.chance.random() < odds

    def has(self, rule, odds):
        return rule in self.rules and self.maybe(odds)

    def some(self, options):
        return self.chance.sample(options, self.pick([1, 1, 1, 2]))

    def case(self):
        nodes = [self.node(number) for number in range(self.pick([1, 2, 2, 3, 3, 3, 4, 4]))]
        changes, self.spare_pieces = self.changes(nodes), MOST_EXTRA_PIECES
        running, requests = [], []
        for number in range(self.pick([2, 3, 4, 4] if changes else [0, 0, 1, 2, 3, 4])):
            running += self.work(f"w{number}", nodes, running)
        for number in range(self.pick([1, 2, 2, 3, 4] if changes else [1, 2, 3, 3, 4, 4, 4])):
            requests.append(self.request(f"r{number}", requests))
            if self.has("blocked", 0.3):
                requests[-1] = replace(
                    requests[-1], **self.pick([{"blocked": "gated"}, {"queue": "unknown"}])
                )
            if changes.get("preempt") and self.maybe(0.4):
                requests[-1] = replace(requests[-1], priority=requests[-1].priority + 1)
        budgets = [
            cl.DisruptionBudget(f"b{number}", self.pick(SOUGHT), self.pick([0, 1, 1, 2]))
            for number in range(self.pick([0, 0, 0, 1, 1, 2]) if changes else 0)
        ]
        if self.maybe(0.1):  # running work may hold a device that has since broken
            nodes[0] = replace(nodes[0], busy=[self.chance.randrange(nodes[0].devices)])
        return Case(
            cl.Cluster(nodes, running, queues=self.queues(), budgets=budgets), tuple(requests), **changes
        )

    def changes(self, nodes):
        broken = self.pick(nodes)
        device = f":{self.chance.randrange(broken.devices)}" if broken.devices and self.maybe(0.6) else ""
        drawn = {
            "moves": self.pick([1, 1, 2, 4]),
            "preempt": True,
            "drain": tuple(sorted({self.pick(nodes).name for _ in range(self.pick([1, 1, 2]))})),
            "fail": (broken.name + device,),
        }
        return {kind: drawn[kind] for kind in self.kinds}

    def node(self, number):
        sliced, shaped = "SLICE(q)" in self.needs, "ARRAY(2)" in self.needs
        sizes = [1, 1, 2] if "SHARE(0.5)" in self.needs else [3, 4, 4, 5] if shaped else [1, 2, 2, 3, 4, 4]
        size = 0 if number and self.maybe(0.05) else self.pick(sizes)
        values = {"rack": "xxyz", "zone": ["east", "west"], "age": ["1", "2", "3", "old"]}
        return cl.Node(
            f"n{number}",
            size,
            self.pick("aab"),
            self.pick(["ring", "chain"]) if shaped and size else None,
            [device for device in range(size) if self.maybe(0.06)],
            {"cpu": self.pick([2, 3, 4, 4, 6]), "memory": self.pick([4, 4, 5])},
            {label: self.pick(each) for label, each in values.items() if self.maybe(0.88)},
            QUARTERS if sliced and size and self.maybe(0.85) else None,
            taints=self.some(TAINTS) if self.has("taints", 0.55) else (),
            cordoned=self.has("cordons", 0.4),
        )

    def spread(self):
        skew, least = self.pick([1, 1, 1, 1, 2]), self.pick([1, 1, 1, 2, 3, 4])
        return cl.Spread(self.pick(SOUGHT), self.pick(DOMAINS), skew, least, self.maybe(0.3), self.maybe(0.5))

    def request(self, name, earlier=()):
        request = replace(self.pick(earlier), name=name) if earlier and self.maybe(0.3) else self.fresh(name)
        extra = max(len(steps_of(each)) for each in needs_of(request)) - 1
        if extra > self.spare_pieces:
            return replace(request, need="GROUP(1)", any_of=(), gang=1)
        self.spare_pieces -= extra
        return request

    def fresh(self, name):
        labels = {"app": self.pick("aab")} if self.maybe(0.85) else {}
        fields = {
            "need": self.pick(self.needs),
            "resources": {"cpu": self.pick(self.cpus), "memory": self.pick(self.memories)},
            "priority": self.pick(self.priorities),
            "gang": self.pick([2, 2, 3]) if self.maybe(0.12) or self.has("apart", 0.4) else 1,
            "within": self.pick(["rack", "rack", "zone"]) if self.maybe(0.1) else None,
            "labels": labels | ({"tier": "web"} if self.maybe(0.2) else {}),
            "tolerates": self.some(TOLERATIONS) if self.has("taints", 0.5) else [],
            "unchecked": ["a volume"] if self.maybe(0.05) else (),
        }
        if self.has("any_of", 0.55):
            fields |= {"need": (), "any_of": [self.pick(self.needs), self.pick([*self.needs, "GROUP(b,1)"])]}
        if self.has("where", 0.6) or self.has("spread", 0.15):
            fields["where"] = self.pick(WHERE)
        if self.has("cordons", 0.3):
            fields["tolerates"].append(self.pick([CORDON, CORDON + ":NoSchedule", "*"]))
        if self.has("apart", 0.7):
            fields["apart"] = self.pick(DOMAINS)
        if self.has("copies", 0.75):
            fields |= {"apart": self.copies_apart, "copy_of": self.pick("ccd")}
        for rule, options in (
            ("near", self.affinities[:2]),
            ("away_from", self.affinities[2:]),
            ("spread", self.spreads),
        ):
            if self.has(rule, 0.75 if rule == "spread" else 0.5):
                fields[rule] = self.some(options)
        if self.has("member_of", 0.7):
            gang = self.gangs[self.maybe(0.2)]
            fields["member_of"] = replace(gang, least=1) if gang.least and self.maybe(0.15) else gang
        if self.has("limits", 0.85) or self.has("quotas", 0.85):
            fields["queue"] = self.pick("ppq")
        return cl.Request(name, **fields)

    def work(self, name, nodes, running):
        """One work, wherever there is room and whatever its rules say; or none."""
        request = self.request(name, [work.request for work in running if work.request])
        if self.kinds and request.need and self.maybe(0.5):  # small work fragments the nodes
            request = replace(request, need=self.needs[0])
        placements = []
        for part, place, term, amounts in steps_of(self.pick(needs_of(request))):
            works = [*running, *([cl.Work(name, placements)] if placements else [])]
            options = [
                _placement(node, term, devices_of(node, works), after)
                for node in nodes
                if all(amount <= resources_left(node, works)[each] for each, amount in amounts.items())
                for after in devices_after(node, devices_of(node, works), term)
            ]
            if not options:
                return []
            node = self.pick(sorted({each.node for each in options}))
            chosen = self.pick([each for each in options if each.node == node])
            placements.append(replace(chosen, resources=amounts, term=place, part=part))
        if str(*request.need[:1]) == "SINGLETON(2)" and [each.node for each in placements] == [node, node]:
            placements = [replace(placements[0], devices=placements[0].devices + placements[1].devices)]
        if self.maybe(0.03):
            request = replace(request, queue="gone")
        return [
            cl.Work(name, placements, request=request if self.maybe(0.9) else None, pinned=self.maybe(0.12))
        ]

    def queues(self):
        def amounts(rule, odds):
            drawn = {"devices": self.pick([0, 1, 1, 2, 2, 3, 4, Fraction(3, 2)]), "cpu": self.pick([1, 2, 4])}
            names = self.pick([["devices"], ["devices"], ["cpu"], ["devices", "cpu"]])
            return {name: drawn[name] for name in names} if self.has(rule, odds) else {}

        if not self.rules & {"limits", "quotas"}:
            return []
        return [
            cl.Queue("p", amounts("quotas", 0.8), amounts("limits", 0.5), self.pick([None, "top", "q"])),
            cl.Queue("q", amounts("quotas", 0.7), amounts("limits", 0.4), self.pick([None, "top"])),
            cl.Queue("top", limit=amounts("limits", 0.6), labels=self.pick([None, None, *SOUGHT[1:3]])),
        ]


def _placement(node, term, before, after):
    devices = tuple(device for device, now in enumerate(before) if now != after[device])
    if isinstance(term, Slice):
        offset = min(after[devices[0]][1] - before[devices[0]][1])
        return cl.Placement(node.name, devices, profile=term.profile, offset=offset)
    return cl.Placement(node.name, devices, term.fraction if isinstance(term, Share) else None)
