# A depthwise convolution on a 32 x 3 mesh
accelerator:
  levels:
    - {name: DRAM, read_pj: 100, write_pj: 100}
    - {name: Buffer, read_pj: 1, write_pj: 1, capacity: 4 KiB, fanout: [32, 3]}
  mac: {energy_pj: 1}
layers:
  - {name: depthwise, conv: {C: 32, K: 32, P: 112, Q: 112, R: 3, S: 3, depthwise: true}}
