# A priority that costs requests
nodes:
  - {name: mpcx, count: 1, devices: 8, model: MAIA, topology: ring}
requests:
  - {name: batch, need: "GROUP(2)", count: 4}
  - {name: urgent, need: "ARRAY(6)", priority: 1}
