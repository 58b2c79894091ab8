# BERT-base's 12 encoder blocks on one sequence of 512 tokens
# Devlin et al., 2019: width 768, 12 heads, feed-forward width 3,072.
# Each product is G times N rows by C by K columns.
layers:
  - {name: qkv_and_output, conv: {N: 512, C: 768, K: 768}, count: 48}
  - {name: scores, conv: {G: 12, N: 512, C: 64, K: 512}, count: 12}
  - {name: context, conv: {G: 12, N: 512, C: 512, K: 64}, count: 12}
  - {name: feed_forward_up, conv: {N: 512, C: 768, K: 3072}, count: 12}
  - {name: feed_forward_down, conv: {N: 512, C: 3072, K: 768}, count: 12}
