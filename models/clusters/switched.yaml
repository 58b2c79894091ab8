# One node of 8 H100 GPUs behind NVSwitch, as in a DGX H100
nodes:
  - {name: switched, devices: 8, model: H100, topology: full, mig: H100-80GB, resources: {cpu: 224, memory: 2Ti}}
