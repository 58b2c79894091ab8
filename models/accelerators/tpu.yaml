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
      spatial: {C: 1, P: 1, Q: 1, R: 1, S: 1}  # each column works on an output channel of its own
    - name: OutputRegister
      capacity: 2 B  # one word, so the MACs of a column all add to one output
      word_bits: 16
      keeps: [Outputs]
      fanout: [1, 32]
    - {name: WeightRegisters, capacity: 128 B, word_bits: 8, keeps: [Weights]}
  mac: {word_bits: 8}
