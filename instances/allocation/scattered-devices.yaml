# Four free devices, at most two in a node
nodes:
  - {name: a, devices: 4, busy: [0, 1, 2]}
  - {name: b, devices: 4, busy: [0, 1]}
  - {name: c, devices: 4, busy: [1, 2, 3]}
requests:
  - {name: together, need: "GROUP(4)"}
  - {name: anywhere, need: "SINGLETON(4)"}
