mapping:
- target: Registers
  type: bypass
  keep: [Weights, Outputs]
  bypass: [Inputs]
- {target: Registers, type: temporal, factors: R=3 S=1 P=4 Q=1 C=1 K=1 N=1, permutation: RPSQCKN}
- target: Buffer
  type: bypass
  keep: [Inputs]
  bypass: [Weights, Outputs]
- target: Buffer
  type: spatial
  factors: R=1 S=1 P=1 Q=1 C=2 K=2 N=1
  permutation: KCRSPQN
  split: 1
  no_link_transfer: [Weights, Inputs, Outputs]
- {target: Buffer, type: temporal, factors: R=1 S=1 P=1 Q=1 C=1 K=2 N=1, permutation: KRSPQCN}
- target: DRAM
  type: bypass
  keep: [Weights, Inputs, Outputs]
  bypass: []
- {target: DRAM, type: temporal, factors: R=1 S=1 P=1 Q=1 C=1 K=1 N=1, permutation: RSPQCKN}
