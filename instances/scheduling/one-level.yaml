# A filter run straight from one memory
accelerator:
  levels:
    - {name: Memory, read_pj: 1, write_pj: 1}
  mac: {energy_pj: 1}
layers:
  - {name: filter, conv: {P: 16, R: 3}}
