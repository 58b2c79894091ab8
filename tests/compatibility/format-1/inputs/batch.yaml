# Whole devices, shares, slices and gangs, and one request that is refused.
nodes:
  - {name: dfe, count: 2, devices: 4, model: MAIA, topology: ring, resources: {cpu: 8}, labels: {rack: r1}}
  - {name: grid, devices: 4, model: V100, topology: {mesh: [2, 2]}, busy: [3]}
  - {name: gpu, devices: 1, model: A100, resources: {memory: 64Gi}}
running:
  - {name: nightly, node: grid, devices: [0]}
requests:
  - {name: gang, need: "ARRAY(MAIA,3)", gang: 2, within: rack, resources: {cpu: 2.5}, priority: 1}
  - {name: spread, need: "SINGLETON(MAIA,2)"}
  - {name: union, need: "GROUP(V100,1), SHARE(V100,0.25)"}
  - {name: third, need: "SHARE(V100,1/3)"}
  - {name: slice, need: "SLICE(3g.20gb)", count: 2, resources: {memory: 16Gi}}
  - {name: vast, need: "CLIQUE(5)"}
