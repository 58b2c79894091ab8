# A matrix product that fits in the buffer whole
accelerator:
  levels:
    - {name: DRAM, read_pj: 100, write_pj: 100}
    - {name: Buffer, read_pj: 1, write_pj: 1, capacity: 48 B}
  mac: {energy_pj: 1}
layers:
  - {name: cube, gemm: {M: 4, N: 4, K: 4}}
