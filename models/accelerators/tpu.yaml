# A weight-stationary array of 32 x 32 8-bit MACs, with a 2 MiB buffer
# Sizes and bandwidths follow the tpu_like design of ZigZag. Energies are the defaults.
accelerator:
  levels:
    - {name: DRAM, dram: true, word_bits: 8, block: 8, shared_bandwidth: 8}
    - name: Buffer
      capacity: 2 MiB
      word_bits: 8
      read_bandwidth: 256
      write_bandwidth: 256
      keeps: [Inputs, Outputs]
      fanout: [32, 1]
      spatial: {positions: 1, reduction: 1, groups: 1}  # columns share inputs, and differ in output channel
    - name: OutputRegister
      capacity: 2 B
      word_bits: 16
      keeps: [Outputs]
      fanout: [1, 32]
      spatial: {positions: 1, output_channels: 1, groups: 1}  # the MACs of a column add to one sum
    - {name: WeightRegisters, capacity: 128 B, word_bits: 8, keeps: [Weights]}
  mac: {word_bits: 8, sum_bits: 16}
