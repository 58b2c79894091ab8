# Which jobs to move so that a large one starts; try --moves 5
nodes:
  - {name: gpu, count: 3, devices: 8}
running:
  - {name: lab-a, node: gpu-0, devices: [0]}
  - {name: lab-b, node: gpu-0, devices: [1]}
  - {name: lab-c, node: gpu-0, devices: [2]}
  - {name: train, node: gpu-1, devices: [0, 1, 2, 3]}
  - {name: tune, node: gpu-1, devices: [4, 5]}
  - {name: database, node: gpu-2, devices: [0, 1, 2, 3, 4, 5], pinned: true}
requests:
  - {name: large, need: "GROUP(8)", priority: 1}
