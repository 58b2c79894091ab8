# Six requests that exactly fill three MPC-X nodes; FIFO serves five
nodes:
  - {name: mpcx, count: 3, devices: 8, model: MAIA, topology: ring}
requests:
  - {name: filter, need: "GROUP(MAIA,2)"}
  - {name: search, need: "GROUP(MAIA,3)"}
  - {name: codec, need: "ARRAY(MAIA,2)"}
  - {name: stencil, need: "ARRAY(MAIA,6)"}
  - {name: seismic, need: "ARRAY(MAIA,5)"}
  - {name: pipeline, need: "GROUP(MAIA,2), ARRAY(MAIA,4)"}
