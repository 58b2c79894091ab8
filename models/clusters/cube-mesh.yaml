# One node of 8 V100 GPUs in a hybrid cube-mesh, as in a DGX-1
# Two fully linked fours, and a link from each GPU to its partner in the other four.
nodes:
  - name: cube-mesh
    devices: 8
    model: V100
    topology:
      links: [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3],
              [4, 5], [4, 6], [4, 7], [5, 6], [5, 7], [6, 7],
              [0, 4], [1, 5], [2, 6], [3, 7]]
    resources: {cpu: 80, memory: 512Gi}
