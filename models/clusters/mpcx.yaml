# Three Maxeler MPC-X nodes, each with 8 dataflow engines in a ring
nodes:
  - {name: mpcx, count: 3, devices: 8, model: MAIA, topology: ring}
