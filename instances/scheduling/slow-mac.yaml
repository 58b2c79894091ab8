# Sixteen MACs that take four cycles each
accelerator:
  levels:
    - {name: DRAM, read_pj: 100, write_pj: 100}
    - {name: Buffer, read_pj: 1, write_pj: 1, capacity: 1 KiB, fanout: 16}
  mac: {energy_pj: 1, cycles: 4}
layers:
  - {name: cube, gemm: {M: 8, N: 8, K: 8}}
