"""Fused attention, and the fused projections around it, as products and a softmax.

Heads are laid out as batch, head, token and channel.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from onnx import TensorProto

from cosa_lattice.errors import InputError
from cosa_lattice.formats.onnx.expansion import Expansion
from cosa_lattice.formats.onnx.nodes import MALFORMED, Node, Value, scalar
from cosa_lattice.formats.onnx.steps import Step


def expanded(node: Node) -> tuple[list[Step], list[Value]]:
    """The steps and the first outputs of one of `FUSED`. An `InputError` says why it cannot be read."""
    body = Expansion(node)
    try:
        return body.steps, FUSED[node.full_name](node, body)
    except InputError:
        raise
    except MALFORMED:
        raise InputError("its inputs or attributes are malformed") from None


def _heads(body: Expansion, value: Value, heads: int) -> Value:
    """A tensor whose heads lie side by side, or that has them as an axis already."""
    if len(value.known_shape()) == 4:
        return value
    batch, tokens, width = value.known_shape()
    return body.transpose(body.reshape(value, batch, tokens, heads, width // heads), 0, 2, 1, 3)


def _side_by_side(body: Expansion, value: Value) -> Value:
    batch, heads, tokens, channels = value.known_shape()
    return body.reshape(body.transpose(value, 0, 2, 1, 3), batch, tokens, heads * channels)


def _unpacked(body: Expansion, value: Value) -> list[Value]:
    """The parts of a tensor of batch, token, head, part and channel."""
    batch, tokens, heads, parts, channels = value.known_shape()
    return [body.reshape(each, batch, tokens, heads * channels) for each in body.split(value, 3, [1] * parts)]


def _present(body: Expansion, past: Value | None, new: Value, length: int | None = None) -> Value:
    """The cache with the new keys or values. With a `length`, they are written into a buffer of that many."""
    if past is None:
        return new
    if past.element != new.element:
        new = body.step("Cast", [new], element=past.element)
    batch, heads, tokens, channels = new.known_shape()
    if length in (None, past.known_shape()[2] + tokens):
        return body.concat(past, new, 2)
    return body.made_from([past, new], (batch, heads, length or 0, channels))


def _attend(
    body: Expansion, query: Value, cache: Sequence[Value], used: Collection[int], most_keys: int | None = None
) -> tuple[Value, Value]:
    """The context and the scores. The node's inputs other than the `used` ones are masks and parameters."""
    batch, heads, tokens, channels = query.known_shape()
    _, shared, keys, _ = cache[0].known_shape()
    if most_keys is not None and most_keys < keys:
        keys = most_keys
        cache = [body.made_from([each], (batch, shared, keys, each.known_shape()[3])) for each in cache]
    key, value = (body.reshape(each, batch, shared, 1, keys, each.known_shape()[3]) for each in cache)
    grouped = body.reshape(query, batch, shared, heads // shared, tokens, channels)
    scores = body.product("MatMul", "scores", [grouped, body.transpose(key, 0, 1, 2, 4, 3)])
    if others := [each for place, each in enumerate(body.node.inputs) if each and place not in used]:
        scores = body.step("Add", [scores, body.made_from(others, (), scores.element)])
    context = body.product("MatMul", "context", [body.step("Softmax", [scores], axis=-1), value])
    context = body.step("Cast", [context], element=query.element)
    return (
        body.reshape(context, batch, heads, tokens, value.known_shape()[4]),
        body.made_from([scores], (batch, heads, tokens, cache[0].known_shape()[2]), query.element),
    )


def _standard(node: Node, body: Expansion) -> list[Value]:
    query = _heads(body, node.input(0), node.get("q_num_heads"))
    new = (_heads(body, node.input(place), node.get("kv_num_heads")) for place in (1, 2))
    cache = [_present(body, node.given(place), each) for place, each in enumerate(new, 4)]
    left, right = (
        node.get("left_window_size", -1),
        0 if node.get("is_causal") else node.get("right_window_size", -1),
    )
    window = left + 1 + right if min(left, right) >= 0 else None
    context, scores = _attend(body, query, cache, (0, 1, 2, 4, 5), window)
    return [context if len(node.shape(0)) == 4 else _side_by_side(body, context), *cache, scores]


def _multi_head(node: Node, body: Expansion) -> list[Value]:
    """The values may be packed with the keys, or both with the queries."""
    first = node.input(0)
    if node.given(1) is None:
        is_flat = len(node.shape(0)) == 3
        parts = body.split(first, 2, [node.shape(0)[2] // 3] * 3) if is_flat else _unpacked(body, first)
    elif node.given(2) is None:
        parts = [first, *_unpacked(body, node.input(1))]
    else:
        parts = [first, node.input(1), node.input(2)]
    query, *new = (_heads(body, each, node.get("num_heads")) for each in parts)
    buffer = node.shape(6)[2] if node.given(6) and node.given(8) else None
    cache = [_present(body, node.given(place), each, buffer) for place, each in enumerate(new, 6)]
    context, scores = _attend(body, query, cache, (0, 1, 2, 6, 7), _filled(node.given(8), new[0]))
    return [_side_by_side(body, context), *cache, scores]


def _filled(past_length: Value | None, new: Value) -> int | None:
    """How much of a cache's buffer is in use, if the graph settles that."""
    past = scalar(past_length)
    return None if past is None else past + new.known_shape()[2]


def _group_query(node: Node, body: Expansion) -> list[Value]:
    """The past may be a buffer with room to spare, of which `total_sequence_length` is in use."""
    heads, shared = node.get("num_heads"), node.get("kv_num_heads")
    if node.given(1):
        parts: Sequence[Value] = [node.input(place) for place in range(3)]
    else:
        channels = node.shape(0)[2] // (heads + 2 * shared)
        parts = body.split(node.input(0), 2, [count * channels for count in (heads, shared, shared)])
    query, *new = (_heads(body, *each) for each in zip(parts, (heads, shared, shared), strict=True))
    if node.get("do_rotary"):
        query, new[0] = (body.step("RotaryEmbedding", [each]) for each in (query, new[0]))
    total, pasts = scalar(node.given(6)), [node.given(3), node.given(4)]
    if total is not None and total < new[0].known_shape()[2]:
        raise InputError(f"its total_sequence_length, {total}, is less than its new tokens")
    is_packed = node.get("kv_cache_bit_width") == 4
    if is_packed:
        pasts = [past and _rescaled(body, past, 2, 1, TensorProto.UINT4) for past in pasts]
    length = None
    if pasts[0] and (total is not None or node.get("sliding_window_cache")):
        length = max(node.shape(3)[2], 0 if node.get("sliding_window_cache") else total or 0)
    cache = [_present(body, past, each, length) for past, each in zip(pasts, new, strict=True)]
    limits = [each for each in (total, node.get("local_window_size", -1)) if each and each > 0]
    context, scores = _attend(body, query, cache, range(5), min(limits, default=None))
    present = [_rescaled(body, each, 1, 2, TensorProto.UINT8) for each in cache] if is_packed else cache
    return [_side_by_side(body, context), *present, scores]


def _rescaled(body: Expansion, cache: Value, times: int, over: int, element: int) -> Value:
    """A cache of 4 bits with its channels as bytes, or the other way round."""
    *rest, channels = cache.known_shape()
    return body.made_from([cache], (*rest, channels * times // over), element)


def _projected(node: Node, body: Expansion) -> list[Value]:
    """Its weights make the queries, keys and values. One tensor holds the past keys, and then the values."""
    is_quantised = node.operator == "QAttention"
    packed = body.product("MatMul", "qkv", node.inputs[:2])
    packed = body.step("Cast", [packed], element=node.input(3 if is_quantised else 0).element)
    widths = node.get("qkv_hidden_sizes") or [node.shape(1)[1] // 3] * 3
    query, *cache = (_heads(body, each, node.get("num_heads")) for each in body.split(packed, 2, widths))
    if node.get("do_rotary"):
        query, cache[0] = (body.step("RotaryEmbedding", [each]) for each in (query, cache[0]))
    place, filled = 8 if is_quantised else 4, None
    if past := node.given(place):
        shape, buffer = node.shape(place)[1:], None
        if node.get("past_present_share_buffer"):
            buffer, filled = shape[2], None if is_quantised else _filled(node.given(6), query)
        halves = (body.reshape(each, *shape) for each in body.split(past, 0, [1, 1]))
        cache = [_present(body, half, new, buffer) for half, new in zip(halves, cache, strict=True)]
    context, _ = _attend(body, query, cache, (0, 1, place), filled)
    return [_side_by_side(body, context), body.made_from(cache, (2, *cache[0].known_shape()))]


def _normed_projections(node: Node, body: Expansion, columns: dict[str, int]) -> tuple[list[Value], Value]:
    """The products of an operator that first adds a skip and normalises, and that sum."""
    total = body.step("Sum", [each for each in node.inputs[:2] if each])
    normed, results = body.step("RMSNormalization", [total]), []
    for place, (name, size) in enumerate(columns.items(), 1):
        inputs = [normed, node.input(3 * place), node.input(3 * place + 1)]
        result = body.product("com.microsoft.MatMulNBits", name, inputs, K=node.get("K"), N=size)
        results.append(body.step("Cast", [result], element=total.element))
    return results, total


def _quantised_qkv(node: Node, body: Expansion) -> list[Value]:
    columns = {"query": node.get("Nq"), "key": node.get("Nkv"), "value": node.get("Nkv")}
    results, total = _normed_projections(node, body, columns)
    return [*results, total]


def _quantised_mlp(node: Node, body: Expansion) -> list[Value]:
    results, total = _normed_projections(node, body, dict.fromkeys(("gate", "up"), node.get("N")))
    return [body.step("Mul", results), total]


FUSED: dict[str, Callable[[Node, Expansion], list[Value]]] = {
    "Attention": _standard,
    "com.microsoft.Attention": _projected,
    "com.microsoft.QAttention": _projected,
    "com.microsoft.MultiHeadAttention": _multi_head,
    "com.microsoft.GroupQueryAttention": _group_query,
    "com.microsoft.MatMulNBitsQkv": _quantised_qkv,
    "com.microsoft.MatMulNBitsMlp": _quantised_mlp,
}
"""How each fused operator is expanded, by its full name."""
