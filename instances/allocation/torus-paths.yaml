# Long paths on a 4 x 4 torus
nodes:
  - {name: pod, devices: 16, topology: {torus: [4, 4]}}
requests:
  - {name: triangle, need: "CLIQUE(3)"}
  - {name: six, need: "ARRAY(6)"}
  - {name: seven, need: "ARRAY(7)"}
  - {name: five, need: "ARRAY(5)"}
  - {name: four, need: "ARRAY(4)"}
