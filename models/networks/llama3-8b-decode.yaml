# Llama 3 8B producing one token, with 2,048 in its cache
# Meta, 2024: 32 blocks, width 4,096, 32 query heads on 8 key and value heads, feed-forward width 14,336.
# The four query heads that share a key and value head are folded into N.
# Each product is G times N rows by C by K columns.
layers:
  - {name: query_and_output, conv: {N: 1, C: 4096, K: 4096}, count: 64}
  - {name: key_and_value, conv: {N: 1, C: 4096, K: 1024}, count: 64}
  - {name: scores, conv: {G: 8, N: 4, C: 128, K: 2048}, count: 32}
  - {name: context, conv: {G: 8, N: 4, C: 2048, K: 128}, count: 32}
  - {name: gate_and_up, conv: {N: 1, C: 4096, K: 14336}, count: 64}
  - {name: down, conv: {N: 1, C: 14336, K: 4096}, count: 32}
  - {name: logits, conv: {N: 1, C: 4096, K: 128256}}
