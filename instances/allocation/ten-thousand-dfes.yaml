# 1,250 rings of 8, asked for more than they hold
nodes:
  - {name: mpcx, count: 1250, devices: 8, model: MAIA, topology: ring}
requests:
  - {name: four, need: "GROUP(4)", count: 101}
  - {name: three, need: "ARRAY(3)", count: 1300}
  - {name: five, need: "ARRAY(5)", count: 1250}
