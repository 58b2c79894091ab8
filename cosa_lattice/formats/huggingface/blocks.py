"""The nodes of a transformer. Each product is G times N rows by C by K columns."""

from __future__ import annotations

from cosa_lattice.formats.common.network import Network
from cosa_lattice.formats.huggingface.builder import Builder, Index, Reads, Value, size_of
from cosa_lattice.formats.huggingface.transformer import Block, Experts, Image, Run, Transformer


def network(model: Transformer, run: Run) -> Network:
    """The layers and the graph of one run of a model."""
    nodes = _Nodes(model, run)
    state = nodes.patches(model.image) if model.image else nodes.input("embedding", nodes.rows, nodes.hidden)
    for place, block in enumerate(model.blocks):
        nodes.prefix = f"block{place}."
        attended = nodes.attention(state, block)
        if block.experts:
            state = nodes.mixture(attended, block.experts)
        else:
            state = nodes.dense(state if model.parallel else attended, attended)
    nodes.prefix = ""
    nodes.head(_normed(state))
    return nodes.network(None if model.image else run.rows, run.batch)


def expert_loads(experts: Experts, run: Run) -> list[tuple[int, int]]:
    """How many experts take how many tokens each, the least first, if the router spreads them evenly."""
    rows, busier = divmod(run.rows * experts.active, experts.count)
    return [load for load in ((experts.count - busier, rows), (busier, rows + 1)) if min(load)]


class _Nodes(Builder):
    """Adds the parts of one run of a model."""

    def __init__(self, model: Transformer, run: Run) -> None:
        super().__init__()
        self.model, self.run = model, run
        self.batch: Index = (("batch", run.batch),)
        self.rows: Index = (*self.batch, ("token", run.tokens))
        self.hidden: Index = (("hidden", model.hidden),)

    def patches(self, image: Image) -> Value:
        """The embedding of an image's patches, after a class token."""
        (rows, columns), (height, width) = image.patches, image.patch_size
        sizes = {"C": image.channels, "P": columns, "Q": rows, "R": width, "S": height}
        indices: dict[str, Index] = {dimension: ((dimension, size),) for dimension, size in sizes.items()}
        indices |= {"N": self.batch, "K": self.hidden}
        patches = self.product("patch_embedding", "patch_embedding", indices, [], stride=(width, height))
        reads = [("Inputs", self.input("class_token", self.batch, self.hidden)), ("Inputs", patches)]
        tensors = {"Inputs": "NK", "Outputs": "NK"}
        return self.elementwise("embedding", "concat", {"N": self.rows, "K": self.hidden}, tensors, reads)

    def attention(self, state: Value, block: Block) -> Value:
        """Attention with its four projections and its residual add."""
        model, run = self.model, self.run
        head, channel = ("head", model.key_value_heads), ("channel", model.head_dim)
        group = ("group", model.heads // model.key_value_heads)
        query_name, key_name, output_name = self._projection_names()
        indices, reads = {"N": self.rows, "C": self.hidden}, [("Inputs", _normed(state))]
        query = self._linear("query", query_name, indices | {"K": (head, group, channel)}, reads)
        cached = ("Outputs",) if model.decoder else ()
        key = self._linear("key", key_name, indices | {"K": (head, channel)}, reads, cached)
        value = self._linear("value", key_name, indices | {"K": (head, channel)}, reads, cached)
        if model.rotary:
            query, key = query.mixed("channel"), key.mixed("channel")

        def from_new(source: Value) -> list[tuple[str, Value]]:
            is_whole = run.past == 0 and run.keys(block) == run.tokens
            return [("Weights", source.relabelled(token="key"))] if is_whole else []

        keys: Index = (("key", run.keys(block)),)
        indices = {"G": (*self.batch, head), "N": (group, ("token", run.tokens))}
        cached = ("Weights",) if model.decoder else ()
        window = "sliding_" if size_of(keys) < run.past + run.tokens else ""
        reads = [("Inputs", query), *from_new(key)]
        scores = self.product(
            "scores", f"{window}scores", indices | {"C": (channel,), "K": keys}, reads, cached
        )
        reads = [("Inputs", self._softmax("softmax", scores, indices | {"K": keys})), *from_new(value)]
        context = self.product(
            "context", f"{window}context", indices | {"C": keys, "K": (channel,)}, reads, cached
        )
        indices = {"N": self.rows, "C": (head, group, channel), "K": self.hidden}
        reads = [("Inputs", context), *_joined(self._skip(state))]
        return self._residual(
            "attention_residual", self._linear("output", output_name, indices, reads), state
        )

    def dense(self, source: Value, state: Value) -> Value:
        """A block's one feed-forward network, which reads `source` and is added to `state`."""
        rows, width = {"N": self.rows}, self.model.feed_forward
        result = self.feed_forward("", _normed(source), rows, width, self._skip(state))
        return self._residual("feed_forward_residual", result, state)

    def _skip(self, state: Value) -> Value | None:
        """What the last product of a part adds to its result; None if a norm comes before the add."""
        return {"before": state, "after": _normed(state), "around": None}[self.model.norms]

    def _residual(self, name: str, result: Value, state: Value) -> Value:
        """The state after a part. Its add is a node only where the last product cannot do it."""
        if self._skip(state):
            return result
        tensors = dict.fromkeys(("Inputs", "Inputs2", "Outputs"), "NK")
        reads = [("Inputs", state), ("Inputs2", _normed(result))]
        return self.elementwise(name, "add", {"N": self.rows, "K": self.hidden}, tensors, reads)

    def feed_forward(
        self,
        kind: str,
        source: Value,
        rows: dict[str, Index],
        width: int,
        skip: Value | None = None,
        scale: Value | None = None,
    ) -> Value:
        """A feed-forward network, whose names begin with `kind`. Its result is times `scale`, plus `skip`."""
        inner: Index = (("inner", width),)
        indices, reads = rows | {"C": self.hidden, "K": inner}, [("Inputs", source)]
        up_name, down_name = "feed_forward_up", "feed_forward_down"
        if self.model.gated:
            up_name, down_name = f"{kind}gate_and_up", f"{kind}down"
            # One factor for a whole row may as well scale the gate, and leave `down` to add the skip.
            gate = self._linear(f"{kind}gate", up_name, indices, reads + _joined(scale))
            reads = reads + _joined(gate)
        up = self._linear(f"{kind}up", up_name, indices, reads)
        indices = rows | {"C": inner, "K": self.hidden}
        return self._linear(f"{kind}down", down_name, indices, [("Inputs", up), *_joined(skip)])

    def mixture(self, state: Value, experts: Experts) -> Value:
        """The router, the active experts and any shared one, with the residual add."""
        skip, state = state, _normed(state)
        every: Index = (("expert", experts.count),)
        indices = {"N": self.rows, "C": self.hidden}
        router = self.product("router", "router", indices | {"K": every}, [("Inputs", state)])
        routing = self._softmax("routing", router, {"N": self.rows, "K": every})
        routed = {"N": self.rows, "A": (("choice", experts.active),), "K": self.hidden, "E": every}
        tensors = {"Inputs": "NK", "Routing": "NE", "Outputs": "NAK"}
        sent = self.elementwise(
            "dispatch", "dispatch", routed, tensors, [("Inputs", state), ("Routing", routing)]
        )
        reads = []
        loads = expert_loads(experts, self.run)
        for kind, (count, rows) in zip(("expert_", "busier_expert_"), loads, strict=False):
            # The data decide which token is which row of which expert, so these have labels of their own.
            own: dict[str, Index] = {"G": (("active", count),), "N": (("row", rows),)}
            reads.append(("Inputs", self.feed_forward(kind, sent, own, experts.width)))
        tensors = {"Inputs": "NAK", "Routing": "NE", "Outputs": "NK"}
        reads += [("Routing", routing), ("Outputs", skip)]
        combined = self.elementwise("combine", "combine", routed, tensors, reads)
        if not experts.shared_width:
            return combined
        scale = self.product("shared_scale", "shared_scale", indices, [("Inputs", state)])
        return self.feed_forward("shared_", state, {"N": self.rows}, experts.shared_width, combined, scale)

    def head(self, state: Value) -> None:
        """What follows the last block. Only a classifier of tokens reads more than one of each sequence."""
        model = self.model
        indices = {"N": self.rows if model.head == "tokens" else self.batch, "C": self.hidden}
        if model.head == "sequence" and not (model.decoder or model.image):
            pooled: Index = (("pooled", model.hidden),)
            state = self.product("pooler", "pooler", indices | {"K": pooled}, [("Inputs", state)])
            indices["C"] = pooled
        if model.head:
            name = "logits" if model.head == "logits" else "classifier"
            self.product(name, name, indices | {"K": (("output", model.outputs),)}, [("Inputs", state)])

    def _linear(
        self, name: str, layer: str, indices: dict[str, Index], reads: Reads, cached: tuple[str, ...] = ()
    ) -> Value:
        """A product whose weights a quantised model narrows."""
        return self.product(name, layer, indices, reads, cached, weight_bits=self.model.weight_bits)

    def _softmax(self, name: str, source: Value, indices: dict[str, Index]) -> Value:
        axes = "NGK" if "G" in indices else "NK"
        tensors = {"Inputs": axes, "Outputs": axes}
        return self.elementwise(name, "softmax", indices, tensors, [("Inputs", source)], across=("K",))

    def _projection_names(self) -> tuple[str, str, str]:
        """The layers of the query, of the key and the value, and of the output. Equal ones share a name."""
        model = self.model
        if model.heads * model.head_dim != model.hidden:
            return "query", "key_and_value", "output"
        if model.decoder:
            return "query_and_output", "key_and_value", "query_and_output"
        return "qkv_and_output", "qkv_and_output", "qkv_and_output"


def _normed(state: Value) -> Value:
    return state.mixed("hidden")


def _joined(source: Value | None) -> list[tuple[str, Value]]:
    return [("Outputs", source)] if source else []
