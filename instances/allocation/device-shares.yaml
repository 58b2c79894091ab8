# Shares that do not divide a device
nodes:
  - {name: gpu, count: 2, devices: 8}
requests:
  - {name: notebook, need: "SHARE(0.18)", count: 90}
