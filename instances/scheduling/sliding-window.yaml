# A buffer of seven words, in which the input window must slide
accelerator:
  levels:
    - {name: DRAM, read_pj: 100, write_pj: 100}
    - {name: Buffer, read_pj: 1, write_pj: 1, capacity: 7 B}
  mac: {energy_pj: 1}
layers:
  - {name: filter, conv: {P: 16, R: 3}}
