# Every kind of constraint, and every key of a level, a MAC and a layer, since all of them enter a sweep's keys.
accelerator:
  name: design
  levels:
    - {name: DRAM, dram: true, word_bits: 16, block: 2, read_bandwidth: 4, write_bandwidth: 2.5, order: [C, K]}
    - name: Buffer
      capacity: 256 B
      fanout: [2, 2]
      buffering: 2
      shared_bandwidth: 12.5
      tensor_bits: {Outputs: 24}
      keep: [Inputs]
      bypass: [Weights]
      shares: {Inputs: 0.5}
      temporal: {P: "<=4"}
      spatial: {K: [">=2", "<=4"], Q: 1}
      spatial_order: [K, C]
      split: 1
    - {name: Registers, capacity: 16 B, cluster: 2, read_pj: 0.25, write_pj: 0.5, update_pj: 0, keeps: [Weights, Outputs], temporal: {R: whole}}
  mac: {name: Unit, word_bits: 16, energy_pj: 0.75, cycles: 2}
  min_utilisation: 0.5
layers:
  - {name: strided, conv: {C: 2, K: 4, P: 4, R: 3, stride: 2, dilation: 2}, bits: {Weights: 4}, count: 2}
  - {name: odd, einsum: "O[K,P] += A[C,P] * B[K,C] * G[K]", sizes: {P: 2, K: 6, C: 3}}
