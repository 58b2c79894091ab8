# Two slices that share an A100 in only one way
nodes:
  - {name: gpu, devices: 1, model: A100-40GB}
requests:
  - {name: three, need: "SLICE(3g.20gb)"}
  - {name: four, need: "SLICE(4g.20gb)"}
