# One large request against three small ones, where the policies differ
nodes:
  - {name: mpcx, count: 1, devices: 8, model: MAIA, topology: ring}
requests:
  - {name: whole, need: "GROUP(8)"}
  - {name: single, need: "GROUP(1)", count: 3}
