# Two fully linked quads, joined like a cube
nodes:
  - {name: cube, devices: 8, busy: [0], topology: {links: [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3], [4, 5], [4, 6], [4, 7], [5, 6], [5, 7], [6, 7], [0, 4], [1, 5], [2, 6], [3, 7]]}}
requests:
  - {name: pair, need: "CLIQUE(2)"}
  - {name: quad, need: "CLIQUE(4)", count: 2}
