# Two nodes of 4 A100-40GB GPUs, to be cut into MIG slices
nodes:
  - {name: mig, count: 2, devices: 4, model: A100, topology: full, mig: A100-40GB, resources: {cpu: 128, memory: 512Gi}}
