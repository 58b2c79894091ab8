cosa_lattice:
  format: 1
  layer: strided
  notes: ['timeloop-model counts each element at DRAM as one word, whatever its width', 'timeloop-model counts each
      element at Registers as one word, whatever its width', 'timeloop-model counts one cycle for a MAC, not 2']
arch:
  arithmetic:
    name: Unit
    instances: 4
    meshX: 2
    word-bits: 16
    cosa_lattice: {cycles: 2}
  storage:
  - name: Registers
    instances: 4
    meshX: 2
    word-bits: 8
    block-size: 1
    entries: 16
    cluster-size: 2
    cosa_lattice:
      tensor_bits: {Weights: 4}
  - name: Buffer
    instances: 1
    meshX: 1
    word-bits: 8
    block-size: 1
    entries: 256
    shared_bandwidth: 12.5
    multiple-buffering: 2.0
    cosa_lattice:
      tensor_bits: {Weights: 4, Outputs: 24}
  - name: DRAM
    instances: 1
    meshX: 1
    word-bits: 16
    block-size: 2
    technology: DRAM
    read_bandwidth: 4.0
    write_bandwidth: 2.5
    cosa_lattice:
      tensor_bits: {Weights: 4}
problem:
  shape:
    name: layer
    dimensions: [R, S, P, Q, C, K, N]
    coefficients:
    - {name: times2, default: 2}
    data-spaces:
    - name: Weights
      projection:
      - - [C]
      - - [K]
      - - [R]
      - - [S]
    - name: Inputs
      projection:
      - - [N]
      - - [C]
      - - [R, times2]
        - [P, times2]
      - - [S, times2]
        - [Q, times2]
    - name: Outputs
      projection:
      - - [N]
      - - [K]
      - - [Q]
      - - [P]
      read-write: true
  instance: {R: 3, S: 1, P: 4, Q: 1, C: 2, K: 4, N: 1, times2: 2}
mapping:
- target: Registers
  type: bypass
  keep: [Weights, Outputs]
  bypass: [Inputs]
- {target: Registers, type: temporal, factors: R=3 S=1 P=4 Q=1 C=1 K=1 N=1, permutation: RPSQCKN}
- target: Buffer
  type: bypass
  keep: [Inputs]
  bypass: [Weights, Outputs]
- target: Buffer
  type: spatial
  factors: R=1 S=1 P=1 Q=1 C=2 K=2 N=1
  permutation: KCRSPQN
  split: 1
  no_link_transfer: [Weights, Inputs, Outputs]
- {target: Buffer, type: temporal, factors: R=1 S=1 P=1 Q=1 C=1 K=2 N=1, permutation: KRSPQCN}
- target: DRAM
  type: bypass
  keep: [Weights, Inputs, Outputs]
  bypass: []
- {target: DRAM, type: temporal, factors: R=1 S=1 P=1 Q=1 C=1 K=1 N=1, permutation: RSPQCKN}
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
