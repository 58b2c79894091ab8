# Seven outputs on four MACs, where padding pays
accelerator:
  levels:
    - {name: DRAM, read_pj: 100, write_pj: 100}
    - {name: Buffer, read_pj: 1, write_pj: 1, capacity: 1 KiB, fanout: 4}
  mac: {energy_pj: 1}
layers:
  - {name: seven, conv: {P: 7}}
