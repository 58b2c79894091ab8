# Neighbouring numbers that are not linked
nodes:
  - {name: crossed, devices: 8, topology: {links: [[0, 2], [1, 3], [4, 5], [6, 7]]}, busy: [3]}
requests:
  - {name: pair, need: "ARRAY(2)", count: 4}
