# Sixteen channels on a 4 x 4 mesh: one dimension must span both axes
accelerator:
  levels:
    - {name: DRAM, read_pj: 100, write_pj: 100}
    - {name: Buffer, read_pj: 1, write_pj: 1, capacity: 1 KiB, fanout: [4, 4]}
  mac: {energy_pj: 1}
layers:
  - {name: channels, conv: {K: 16}}
