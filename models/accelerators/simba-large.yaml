# Simba with 64 processing elements, 4,096 8-bit MACs, as in the CoSA paper
# Figures from Shao et al., MICRO 2019, as github.com/ucb-bar/cosa configures them. Energies are the defaults.
accelerator:
  narrow_sums: true  # Timeloop's rule, under which CoSA's figures were made
  levels:
    - {name: DRAM, dram: true, word_bits: 8, block: 64, read_bandwidth: 10, write_bandwidth: 10}
    - {name: GlobalBuffer, capacity: 64 KiB, word_bits: 8, block: 8, fanout: 64, keeps: [Inputs, Outputs]}
    - {name: InputBuffer, capacity: 4 KiB, word_bits: 8, block: 8, fanout: 8, keeps: [Inputs]}
    - {name: WeightBuffer, capacity: 16 KiB, word_bits: 8, block: 8, keeps: [Weights]}
    - {name: AccumulationBuffer, capacity: 64 words, word_bits: 24, cluster: 8, fanout: 8, keeps: [Outputs]}
    - {name: Registers, capacity: 1 B, word_bits: 8, cluster: 64, keeps: [Weights]}
  mac: {word_bits: 8}
