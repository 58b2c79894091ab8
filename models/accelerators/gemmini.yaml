# Gemmini's default design: 16 x 16 8-bit MACs, a 256 KiB scratchpad and a 64 KiB accumulator
# Sizes from the default configuration of github.com/ucb-bar/gemmini, weight-stationary. Energies are the defaults.
accelerator:
  levels:
    - {name: DRAM, dram: true, word_bits: 8, block: 16, shared_bandwidth: 16}
    - name: Scratchpad
      capacity: 256 KiB
      word_bits: 8
      block: 16
      read_bandwidth: 32  # a row of inputs and a row of weights
      write_bandwidth: 16
      keeps: [Weights, Inputs]
      fanout: [16, 1]
      spatial: {positions: 1, reduction: 1, groups: 1}  # columns share inputs, and differ in output channel
    - name: Accumulator
      capacity: 4 KiB  # one column's part
      word_bits: 32
      write_bandwidth: 1  # a column gives one sum a cycle
      keeps: [Outputs]
      fanout: [1, 16]
      spatial: {positions: 1, output_channels: 1, groups: 1}  # the MACs of a column add to one sum
    - name: Registers
      capacity: 1 B
      word_bits: 8
      keeps: [Weights]
      temporal: {reduction: 1, output_channels: 1, groups: 1}  # one weight, however narrow
  mac: {word_bits: 8, sum_bits: 32}
