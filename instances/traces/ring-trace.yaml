# Two teams' jobs arrive over two hours at three rings of 8 engines
nodes:
  - {name: mpcx, count: 3, devices: 8, model: MAIA, topology: ring}
queues:
  - {name: imaging, quota: {devices: 12}}
  - {name: finance, quota: {devices: 12}}
requests:
  - {name: survey, need: "ARRAY(5)", queue: imaging, arrives: 0, lasts: 50m, time_limit: 1h}
  - {name: quotes, need: "GROUP(1)", count: 3, queue: finance, arrives: 1m, lasts: 15m, time_limit: 30m}
  - {name: hedge, need: "GROUP(2)", queue: finance, arrives: 3m, lasts: 100m, time_limit: 2h}
  - {name: filter, need: "ARRAY(3)", queue: imaging, arrives: 5m, lasts: 25m, time_limit: 30m}
  - {name: ledger, need: "GROUP(1)", queue: finance, arrives: 8m, lasts: 2h, time_limit: 3h}
  - {name: stack, need: "ARRAY(4)", count: 2, queue: imaging, arrives: 13m, lasts: 35m, time_limit: 1h}
  - {name: seismic, need: "ARRAY(8)", queue: imaging, arrives: 20m, lasts: 40m, time_limit: 1h}
  - {name: pricing, need: "GROUP(2)", count: 3, queue: finance, arrives: 25m, lasts: 20m, time_limit: 30m}
  - {name: stencil, need: "ARRAY(6)", queue: imaging, arrives: 37m, lasts: 30m, time_limit: 45m}
  - {name: risk, need: "GROUP(4)", queue: finance, arrives: 43m, lasts: 55m, time_limit: 90m}
  - {name: probe, need: "GROUP(1)", count: 4, queue: imaging, arrives: 50m, lasts: 10m, time_limit: 15m}
  - {name: curves, need: "ARRAY(3)", count: 2, queue: finance, arrives: 60m, lasts: 45m, time_limit: 1h}
  - {name: inversion, need: "ARRAY(8)", queue: imaging, arrives: 70m, lasts: 50m, time_limit: 1h}
  - {name: audit, need: "GROUP(2)", count: 2, queue: finance, arrives: 80m, lasts: 30m, time_limit: 1h}
  - {name: migration, need: "ARRAY(6)", queue: imaging, arrives: 90m, lasts: 40m, time_limit: 1h}
  - {name: stress, need: "ARRAY(4)", count: 2, queue: finance, arrives: 100m, lasts: 25m, time_limit: 30m}
  - {name: closing, need: "GROUP(1)", count: 3, queue: finance, arrives: 2h, lasts: 10m, time_limit: 15m}
