mapping:
- target: Registers
  type: bypass
  keep: [B, O]
  bypass: [A, G]
- {target: Registers, type: temporal, factors: P=1 K=1 C=3, permutation: CPK}
- target: Buffer
  type: bypass
  keep: [A, G]
  bypass: [B, O]
- target: Buffer
  type: spatial
  factors: P=2 K=2 C=1
  permutation: KPC
  split: 1
  no_link_transfer: [A, B, G, O]
- {target: Buffer, type: temporal, factors: P=1 K=3 C=1, permutation: KPC}
- target: DRAM
  type: bypass
  keep: [A, B, G, O]
  bypass: []
- {target: DRAM, type: temporal, factors: P=1 K=1 C=1, permutation: PKC}
