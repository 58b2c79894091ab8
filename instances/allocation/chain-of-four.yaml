# Two pairs on a chain of four
nodes:
  - {name: line, devices: 4, topology: chain}
requests:
  - {name: pair, need: "ARRAY(2)", count: 2}
