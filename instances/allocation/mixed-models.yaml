# Requests that accept one model or two, with CPUs that bind
nodes:
  - {name: old, devices: 4, model: V100, resources: {cpu: 16}}
  - {name: new, devices: 4, model: A100, resources: {cpu: 8}}
requests:
  - {name: either, need: "GROUP(V100|A100,2)", resources: {cpu: 4}, count: 2}
  - {name: legacy, need: "GROUP(V100,1)", resources: {cpu: 5}, count: 4}
