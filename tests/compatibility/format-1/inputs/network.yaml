# Its plan has groups within a group, a sliding input, halos, an added tensor and an elementwise layer.
accelerator:
  name: design
  levels:
    - {name: DRAM, read_pj: 100, write_pj: 100, shared_bandwidth: 2}
    - {name: Buffer, capacity: 320 B, read_pj: 2, write_pj: 2}
  mac: {energy_pj: 1}
layers:
  - {name: stem, conv: {C: 1, K: 2, P: 16, Q: 16, R: 3, S: 3}}
  - {name: expand, conv: {C: 2, K: 4, P: 16, Q: 16}, reads: stem}
  - {name: project, conv: {C: 4, K: 2, P: 16, Q: 16}, reads: expand, adds: stem}
  - {name: pool, pool: {R: 2, S: 2, stride: 2}, reads: project}
