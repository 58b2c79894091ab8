cosa_lattice:
  format: 1
  layer: odd
  notes: ['timeloop-model counts one cycle for a MAC, not 2']
arch:
  arithmetic:
    name: Unit
    instances: 4
    meshX: 2
    word-bits: 16
    cosa_lattice: {cycles: 2}
  storage:
  - {name: Registers, instances: 4, meshX: 2, word-bits: 8, block-size: 1, entries: 16, cluster-size: 2}
  - name: Buffer
    instances: 1
    meshX: 1
    word-bits: 8
    block-size: 1
    entries: 256
    shared_bandwidth: 12.5
    multiple-buffering: 2.0
    cosa_lattice:
      tensor_bits: {O: 24}
  - {name: DRAM, instances: 1, meshX: 1, word-bits: 16, block-size: 2, technology: DRAM, read_bandwidth: 4.0, write_bandwidth: 2.5}
problem:
  shape:
    name: layer
    dimensions: [P, K, C]
    data-spaces:
    - name: A
      projection:
      - - [C]
      - - [P]
    - name: B
      projection:
      - - [K]
      - - [C]
    - name: G
      projection:
      - - [K]
    - name: O
      projection:
      - - [K]
      - - [P]
      read-write: true
  instance: {P: 2, K: 6, C: 3}
mapping:
- target: Registers
  type: bypass
  keep: [B, O]
  bypass: [A, G]
- {target: Registers, type: temporal, factors: P=1 K=1 C=3, permutation: CPK}
- target: Buffer
  type: bypass
  keep: [A, G]
  bypass: [B, O]
- target: Buffer
  type: spatial
  factors: P=2 K=2 C=1
  permutation: KPC
  split: 1
  no_link_transfer: [A, B, G, O]
- {target: Buffer, type: temporal, factors: P=1 K=3 C=1, permutation: KPC}
- target: DRAM
  type: bypass
  keep: [A, B, G, O]
  bypass: []
- {target: DRAM, type: temporal, factors: P=1 K=1 C=1, permutation: PKC}
ERT:
  version: 0.3
  tables:
  - name: Registers
    actions:
    - {name: read, energy: 0.25}
    - {name: write, energy: 0.5}
    - {name: random_update, energy: 0.0}
  - name: Unit
    actions:
    - {name: mac_random, energy: 0.75}
