# An A100 with small slices in use at 0, 1 and 5
nodes:
  - {name: gpu, devices: 1, model: A100-40GB}
running:
  - {name: small-0, node: gpu, devices: [0], profile: 1g.5gb, offset: 0}
  - {name: small-1, node: gpu, devices: [0], profile: 1g.5gb, offset: 1}
  - {name: small-5, node: gpu, devices: [0], profile: 1g.5gb, offset: 5}
requests:
  - {name: large, need: "SLICE(3g.20gb)"}
  - {name: medium, need: "SLICE(2g.10gb)", count: 2}
