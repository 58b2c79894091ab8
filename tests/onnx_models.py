"""Builds small ONNX models node by node, among them a Llama in the manner of PyTorch's exporter."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Model:
    """`model.Add(a, b)` adds a node and gives its output's name. An array or a list becomes a constant."""

    def __init__(self, opset=18):
        self.opset, self.nodes, self.inputs, self.constants = opset, [], [], []

    def input(self, name, *shape, element=TensorProto.FLOAT):
        self.inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def tensor(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        name = f"constant{len(self.constants)}"
        is_stored = isinstance(value, TensorProto)
        self.constants.append(value if is_stored else numpy_helper.from_array(np.asarray(value)))
        self.constants[-1].name = name
        return name

    def __getattr__(self, operator):
        def add(*inputs, name="", outputs=1, domain="", **attributes):
            results = [f"t{len(self.nodes)}.{place}" for place in range(outputs)]
            names = [self.tensor(each) for each in inputs]
            self.nodes.append(helper.make_node(operator, names, results, name, domain=domain, **attributes))
            return results[0] if outputs == 1 else results

        return add

    def proto(self, *outputs, **named):
        for name, value in named.items():
            self.nodes.append(helper.make_node("Identity", [value], [name]))
        results = [helper.make_empty_tensor_value_info(name) for name in (*outputs, *named)]
        graph = helper.make_graph(self.nodes, "g", self.inputs, results, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def save(self, folder, *outputs, **named):
        onnx.save(self.proto(*outputs, **named), folder / "m.onnx")
        return folder / "m.onnx"


def ones(*shape, kind=np.float32):
    return np.ones(shape, kind)


def sources(graph):
    """For each node, the tensors that have edges, with their sources."""
    return {node.name: sorted((edge.tensor, edge.source) for edge in node.edges) for node in graph.nodes}


LLAMA = {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "hidden_size": 96,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "intermediate_size": 128,
    "vocab_size": 160,
}


def llama(folder, batch, tokens, past, fused):
    """`LLAMA` with logits for the last token. If `fused`, it has ONNX Runtime's operators."""
    m, outputs, runtime = Model(), {}, {"domain": "com.microsoft"}
    ids, positions = (m.input(name, batch, tokens, element=TensorProto.INT64) for name in ("input_ids", "at"))
    mask = m.Cast(m.input("mask", batch, 1, tokens, past + tokens, element=TensorProto.BOOL), to=1)
    cos, sin = (m.Unsqueeze(m.Gather(ones(999, 16), positions), [1]) for _ in range(2))

    def norm(x):
        variance = m.ReduceMean(m.Pow(x, np.float32(2)), [-1])
        return m.Mul(ones(96), m.Mul(x, m.Reciprocal(m.Sqrt(m.Add(variance, np.float32(1e-5))))))

    def add_and_norm(x, skip):
        if not fused:
            return (total := m.Add(skip, x)), norm(total)
        normed, _, _, total = m.SkipSimplifiedLayerNormalization(x, skip, ones(96), outputs=4, **runtime)
        return total, normed

    def heads(x):
        return m.Transpose(m.Reshape(x, [batch, tokens, -1, 16]), perm=[0, 2, 1, 3])

    def rotated(x):
        half = m.Concat(m.Neg(m.Slice(x, [8], [2**63 - 1], [3])), m.Slice(x, [0], [8], [3]), axis=-1)
        return m.Add(m.Mul(x, cos), m.Mul(half, sin))

    def repeated(x):
        copies = m.Expand(m.Unsqueeze(x, [2]), [batch, 2, 3, past + tokens, 16])
        return m.Reshape(copies, [batch, 6, past + tokens, 16])

    def attention(q, k, v, pasts, at):
        if fused:
            sizes = {"num_heads": 6, "kv_num_heads": 2, "do_rotary": 1, "outputs": 3}
            return m.GroupQueryAttention(q, k, v, *pasts, name=at[:-1], **sizes, **runtime)
        k, v = (m.Concat(*each, axis=2) for each in zip(pasts, (rotated(heads(k)), heads(v)), strict=True))
        scores = m.MatMul(rotated(heads(q)), m.Transpose(repeated(k), perm=[0, 1, 3, 2]), name=at + "scores")
        weights = m.Softmax(m.Add(m.Mul(scores, np.float32(0.25)), mask), name=at + "softmax")
        context = m.Transpose(m.MatMul(weights, repeated(v), name=at + "context"), perm=[0, 2, 1, 3])
        return m.Reshape(context, [batch, tokens, 96]), k, v

    state = m.Gather(ones(160, 96), ids, name="embedding")
    x = norm(state)
    for block in range(2):
        at = f"block{block}/"
        sizes = {"query": 96, "key": 32, "value": 32}
        q, k, v = (m.MatMul(x, ones(96, size), name=at + name) for name, size in sizes.items())
        pasts = [m.input(f"past.{block}.{kind}", batch, 2, past, 16) for kind in "kv"]
        context, outputs[f"present.{block}.k"], outputs[f"present.{block}.v"] = attention(q, k, v, pasts, at)
        state, x = add_and_norm(m.MatMul(context, ones(96, 96), name=at + "output"), state)
        gate = m.MatMul(x, ones(96, 128), name=at + "gate")
        inner = m.Mul(m.Mul(gate, m.Sigmoid(gate)), m.MatMul(x, ones(96, 128), name=at + "up"))
        state, x = add_and_norm(m.MatMul(inner, ones(128, 96), name=at + "down"), state)
    return m.save(folder, m.MatMul(m.Gather(x, -1, axis=1), ones(96, 160), name="logits"), **outputs)
