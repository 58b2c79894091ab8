# Eyeriss: a row-stationary array of 14 x 12 16-bit MACs, with a 108 KiB buffer
# Sizes from Chen et al., JSSC 2017. On-chip bandwidths follow Timeloop's model of it. Energies are the defaults.
accelerator:
  levels:
    - {name: DRAM, dram: true, word_bits: 16, block: 4, shared_bandwidth: 4}
    - name: GlobalBuffer
      capacity: 108 KiB
      word_bits: 16
      block: 4
      read_bandwidth: 16
      write_bandwidth: 16
      keeps: [Inputs, Outputs]
      fanout: [14, 1]
      spatial: {reduction: 1, N: 1, P: 1, D: 1}  # columns take output rows and output channels
    - name: Column
      capacity: 0 B
      word_bits: 16
      keeps: []
      temporal: {positions: 1, reduction: 1, output_channels: 1, groups: 1}
      fanout: [1, 12]
      spatial: {positions: 1, R: 1}  # the elements of a column take filter rows and channels
    - name: InputScratchpad
      capacity: 12 words
      word_bits: 16
      keeps: [Inputs]
      temporal: {positions: 1, reduction: 1, output_channels: 1, groups: 1}
    - name: WeightScratchpad
      capacity: 224 words
      word_bits: 16
      keeps: [Weights]
      temporal: {positions: 1, S: 1, T: 1}  # one filter row stays, for several channels
    - name: PsumScratchpad
      capacity: 24 words
      word_bits: 16
      keeps: [Outputs]
      temporal: {positions: 1, reduction: 1}
  mac: {word_bits: 16, sum_bits: 16}
