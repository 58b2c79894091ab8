# A tensor times two matrices (MTTKRP), through a buffer of six words
accelerator:
  levels:
    - {name: DRAM, read_pj: 100, write_pj: 100}
    - {name: Buffer, read_pj: 1, write_pj: 1, capacity: 6 B, fanout: 2}
  mac: {energy_pj: 1}
layers:
  - {name: mttkrp, einsum: "O[i,j] += A[i,k,l] * B[k,j] * C[l,j]", sizes: {i: 3, j: 4, k: 2, l: 2}}
