# A matrix-vector product that waits for DRAM
accelerator:
  levels:
    - {name: DRAM, read_pj: 100, write_pj: 100, shared_bandwidth: 2}
    - {name: Buffer, read_pj: 1, write_pj: 1, capacity: 256 B, fanout: 16}
  mac: {energy_pj: 1}
layers:
  - {name: matvec, gemm: {M: 1, N: 64, K: 64}}
