# A dilated convolution under a prescribed loop order
accelerator:
  levels:
    - {name: DRAM, read_pj: 100, write_pj: 100, order: [K, P]}
    - {name: Buffer, read_pj: 1, write_pj: 1, capacity: 8 B, fanout: 3}
  mac: {energy_pj: 1}
layers:
  - {name: dilated, conv: {P: 6, R: 3, K: 4, dilation: 2}}
