"""A transformer's sizes, whatever its family calls them, and the sizes of one run of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Head = Literal["logits", "sequence", "tokens"]
"""What follows the last block: the next token's logits, or a classifier of the sequence or of each token."""

Norms = Literal["before", "after", "around"]
"""Where the norms of a block are: before each part, after its residual add, or at both ends of the part."""


@dataclass(frozen=True)
class Experts:
    """A mixture of experts.

    Attributes:
        count: The experts that the router chooses from.
        active: How many of them it chooses for each token.
        width: The feed-forward width of each.
        shared_width: That of the expert which takes every token, or 0 if there is none.
    """

    count: int
    active: int
    width: int
    shared_width: int = 0


@dataclass(frozen=True)
class Block:
    """What may differ from block to block: the most keys that a query sees, and the experts."""

    window: int | None = None
    experts: Experts | None = None


@dataclass(frozen=True)
class Image:
    """The input of a vision transformer. `patches` and `patch_size` are a height and a width."""

    channels: int
    patches: tuple[int, int]
    patch_size: tuple[int, int]


@dataclass(frozen=True)
class Transformer:
    """The sizes that decide a transformer's products.

    Attributes:
        hidden: The channels of a token between blocks.
        heads: The query heads.
        key_value_heads: The key and value heads, each of which serves a group of query heads.
        head_dim: The channels of a head.
        feed_forward: The feed-forward width of a block with no experts.
        blocks: The blocks, in order.
        decoder: Whether it keeps its keys and values in a cache.
        gated: Whether a feed-forward network multiplies its `up` by a `gate`.
        parallel: Whether the feed-forward network reads the block's input, beside attention.
        norms: Where a block's norms are.
        rotary: Whether queries and keys are rotated, with or without a norm of each head.
        head: What follows the last block, if anything does.
        outputs: The size of the head's vocabulary, or its number of labels.
        image: The input, if that is an image.
        weight_bits: The width of the weights of attention and of the feed-forward networks, if it is stated.
    """

    hidden: int
    heads: int
    key_value_heads: int
    head_dim: int
    feed_forward: int
    blocks: tuple[Block, ...]
    decoder: bool
    gated: bool
    parallel: bool
    norms: Norms
    rotary: bool
    head: Head | None
    outputs: int
    image: Image | None
    weight_bits: int | None = None


@dataclass(frozen=True)
class Run:
    """One pass over `batch` sequences, each of `tokens` new tokens after `past` that are in the cache."""

    tokens: int
    past: int
    batch: int

    @property
    def rows(self) -> int:
        """The new tokens of all sequences."""
        return self.batch * self.tokens

    def keys(self, block: Block) -> int:
        """How many keys each query is multiplied with."""
        context = self.past + self.tokens
        return min(context, block.window or context)
