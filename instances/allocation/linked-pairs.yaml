# Eight devices in four linked pairs
nodes:
  - {name: pairs, devices: 8, topology: {links: [[0, 1], [2, 3], [4, 5], [6, 7]]}}
requests:
  - {name: single, need: "GROUP(1)", count: 4}
  - {name: pair, need: "ARRAY(2)", count: 2}
