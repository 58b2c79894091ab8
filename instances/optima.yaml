# Known optima. `options` are those of the command, and `known` says how the value is known without our solver.
allocation:
  - instance: mpcx-batch
    options: {policy: count}
    value: 6
    known: "Derivation. All six fit, as 6 + 2, 5 + 3 and 4 + 2 + 2 along the three rings."
  - instance: linked-pairs
    options: {policy: count}
    value: 6
    known: "Derivation. All six fit: two pairs take the arrays, and the other two the singles."
  - instance: crossed-links
    options: {policy: count}
    value: 3
    known: "Derivation. Each array takes a link. The four links share no device, and one has a busy end."
  - instance: chain-of-four
    options: {policy: count}
    value: 2
    known: "Derivation. Both fit, on 0-1 and 2-3."
  - instance: scattered-devices
    options: {policy: count}
    value: 1
    known: "Derivation. No node has four free, so only the singletons fit."
  - instance: cpu-gangs
    options: {policy: count}
    value: 11
    known: "Derivation. A node holds one part of 4, so the gang of 12 cannot fit. The other 11 requests fit as 4 + 2 on each node."
  - instance: device-shares
    options: {policy: count}
    value: 80
    known: "Derivation. A device holds five shares of 0.18 and not six, and there are 16 devices."
  - instance: device-shares
    options: {policy: devices}
    value: 14.4
    known: "Derivation. 80 shares of 0.18."
  - instance: mig-fragments
    options: {policy: count}
    value: 1
    known: "Derivation. Both halves are touched, so no 3g.20gb fits. Of the offsets 0, 2 and 4 of 2g.10gb, only 2 is clear."
  - instance: mig-halves
    options: {policy: count}
    value: 2
    known: "Derivation. 4g.20gb starts at 0, and 3g.20gb at 4."
  - instance: overloaded-ring
    options: {policy: count}
    value: 3
    known: "Derivation. The large request excludes the rest, so the choice is it or the three singles."
  - instance: overloaded-ring
    options: {policy: height}
    value: 14
    known: "Derivation. GROUP(8) has height 14 on a ring, and three singles have 2 each. FIFO serves one request."
  - instance: overloaded-ring
    options: {policy: devices}
    value: 8
    known: "Derivation. The large request fills the node."
  - instance: rack-gangs
    options: {policy: count}
    value: 2
    known: "Derivation. A gang takes two whole nodes, and a rack of three holds one gang."
  - instance: urgent-first
    options: {policy: count}
    value: 2
    known: "Derivation. The urgent request goes first, and leaves two devices for one other."
  - instance: mixed-models
    options: {policy: count}
    value: 5
    known: "Derivation. Four legacy requests need 20 CPUs where 16 are. Three fit, and the other two requests fill the A100 node."
  - instance: torus-paths
    options: {policy: devices}
    value: 16
    known: "Derivation. A path that snakes through all 16 devices can be cut into 7, 5 and 4."
  - instance: two-quads
    options: {policy: devices}
    value: 6
    known: "Derivation. The only cliques of four are the two quads, and one has a busy device. The pair fits in that one."
  - instance: ten-thousand-dfes
    options: {policy: count}
    value: 2500
    known: "Derivation. No node holds three requests of 3 or more, and 5 + 3 fits on each of the 1,250."
  - instance: team-rules
    options: {policy: count}
    value: 4
    known: "Derivation. Only two open nodes are in the pool, so two of web start. Any three of asr pass the limit of 6, unless all are on the H100 node, which holds two."
  - instance: fewest-moves
    options: {policy: count}
    value: 0
    known: "Derivation. No node is empty."
  - instance: fewest-moves
    options: {policy: count, moves: 5}
    value: 1
    moves: 2
    known: "Derivation. The pinned job holds gpu-2, and gpu-0 has three jobs. The two of gpu-1 fit elsewhere: 4 devices on gpu-0, and 2 on gpu-2."
scheduling:
  - instance: tiny-gemm
    options: {objective: edp}
    value: 1484160
    known: "Reference. timeloop-mapper, run until its space was exhausted: 24,736 pJ in 60 cycles."
  - instance: tiny-conv
    options: {objective: edp}
    value: 608608
    known: "Reference. timeloop-mapper, run until its space was exhausted: 16,016 pJ in 38 cycles."
  - instance: tiny-strided
    options: {objective: energy}
    value: 14538
    known: "Reference. timeloop-mapper, run until its space was exhausted."
  - instance: simba-stem
    options: {objective: cosa}
    value: 218.425297
    known: "Reference. The first row of tests/reference/simba-baselines.csv."
  - instance: square-mesh
    options: {objective: latency}
    value: 1
    known: "Derivation. Sixteen operations on sixteen MACs."
  - instance: one-level
    options: {objective: energy}
    value: 224
    known: "Derivation. 48 MACs, 96 reads of inputs, 48 updates and 32 reads of outputs, at 1 pJ each."
  - instance: slow-mac
    options: {objective: latency}
    value: 128
    known: "Derivation. 512 operations of 4 cycles on 16 MACs."
  - instance: prime-seven
    options: {objective: latency}
    value: 7
    known: "Derivation. Seven is prime and above 4, so it cannot be unrolled."
  - instance: prime-seven
    options: {objective: latency, pad: true}
    value: 2
    known: "Derivation. Four MACs cannot do seven operations in one step, and do eight in two."
  - instance: all-fits
    options: {objective: energy}
    value: 5136
    known: "Derivation. 48 words cross DRAM once, for 4,800 pJ. The buffer has 32 fills, 176 reads and 64 updates, and there are 64 MACs."
  - instance: narrow-dram
    options: {objective: latency}
    value: 2112
    known: "Derivation. 4,096 + 64 + 64 words must cross DRAM at 2 a cycle, and the two vectors fit in the buffer."
  - instance: sliding-window
    options: {objective: energy}
    value: 3945
    known: "Derivation. 3 + 18 + 16 words cross DRAM once, for 3,700 pJ. The buffer has 21 fills, 128 reads and 48 updates, and there are 48 MACs."
  - instance: depthwise-rows
    options: {objective: latency}
    value: 37632
    known: "Derivation. 3,612,672 operations on 96 MACs, which 32 channels by 3 filter rows fill."
  - instance: three-inputs
    options: {objective: edp}
    value: 186528
    known: "Enumeration of every mapping, which the tests repeat."
  - instance: fixed-order
    options: {objective: edp}
    value: 258096
    known: "Enumeration of every mapping, which the tests repeat."
