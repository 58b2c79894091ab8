# Gangs that need no device
nodes:
  - {name: host, count: 10, resources: {cpu: 6}}
requests:
  - {name: twelve, resources: {cpu: 4}, gang: 12}
  - {name: ten, resources: {cpu: 4}, gang: 10}
  - {name: small, resources: {cpu: 2}, count: 10}
