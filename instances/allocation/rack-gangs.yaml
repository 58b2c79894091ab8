# Gangs that must each stay in one rack
nodes:
  - {name: east, count: 3, devices: 8, labels: {rack: east}}
  - {name: west, count: 3, devices: 8, labels: {rack: west}}
requests:
  - {name: training, need: "GROUP(8)", gang: 2, within: rack, count: 3}
