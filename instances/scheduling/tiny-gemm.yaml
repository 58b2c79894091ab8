# A 6 x 8 x 5 matrix product on four MACs, with every bypass free
accelerator:
  word_bits: 16
  levels:
    - {name: DRAM, read_pj: 200, write_pj: 200, shared_bandwidth: 2}
    - {name: SRAM, capacity: 48 words, fanout: 4, read_pj: 6, write_pj: 6, read_bandwidth: 4, write_bandwidth: 4}
    - {name: RegFile, capacity: 8 words, read_pj: 0.5, write_pj: 0.5}
  mac: {energy_pj: 1}
layers:
  - {name: gemm, gemm: {M: 6, N: 8, K: 5}}
