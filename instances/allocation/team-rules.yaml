# Taints, a cordon, alternatives and a queue's limit
nodes:
  - {name: "a100-[1-2]", devices: 4, model: A100, labels: {pool: shared}}
  - {name: h100, devices: 4, model: H100, taints: [team=speech]}
  - {name: spare, devices: 4, model: A100, labels: {pool: shared}, cordoned: true}
queues:
  - {name: speech, quota: {devices: 4}, limit: {devices: 6}}
requests:
  - {name: asr, count: 3, any_of: ["GROUP(H100,2)", "GROUP(A100,4)"], tolerates: [team=speech], queue: speech}
  - {name: web, count: 3, need: "GROUP(1)", where: {pool: shared}, apart: node}
