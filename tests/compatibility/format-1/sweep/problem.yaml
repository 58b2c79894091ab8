# The folder beside this file is from: cosa-lattice sweep problem.yaml --vary Buffer.capacity=2B,16B --gap 0 --out .
accelerator:
  levels:
    - {name: DRAM, dram: true, shared_bandwidth: 2}
    - {name: Buffer, capacity: 16 B, fanout: [2, 2], keeps: [Weights, Inputs, Outputs]}
layers:
  - {name: small, conv: {C: 2, K: 4, P: 4, R: 3}, count: 2}
