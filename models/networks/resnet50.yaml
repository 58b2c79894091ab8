# ResNet-50 on one 224x224 image
# He et al., 2016, with the stride on the 3x3 convolutions (v1.5).
# A fully connected layer is a convolution with one output position.
layers:
  - {name: conv1, conv: {C: 3, K: 64, P: 112, Q: 112, R: 7, S: 7, stride: 2}}
  - {name: res2a_reduce, conv: {C: 64, K: 64, P: 56, Q: 56, R: 1, S: 1}}
  - {name: res2_3x3, conv: {C: 64, K: 64, P: 56, Q: 56, R: 3, S: 3}, count: 3}
  - {name: res2_expand, conv: {C: 64, K: 256, P: 56, Q: 56, R: 1, S: 1}, count: 3}
  - {name: res2a_shortcut, conv: {C: 64, K: 256, P: 56, Q: 56, R: 1, S: 1}}
  - {name: res2_reduce, conv: {C: 256, K: 64, P: 56, Q: 56, R: 1, S: 1}, count: 2}
  - {name: res3a_reduce, conv: {C: 256, K: 128, P: 56, Q: 56, R: 1, S: 1}}
  - {name: res3a_3x3, conv: {C: 128, K: 128, P: 28, Q: 28, R: 3, S: 3, stride: 2}}
  - {name: res3_3x3, conv: {C: 128, K: 128, P: 28, Q: 28, R: 3, S: 3}, count: 3}
  - {name: res3_expand, conv: {C: 128, K: 512, P: 28, Q: 28, R: 1, S: 1}, count: 4}
  - {name: res3a_shortcut, conv: {C: 256, K: 512, P: 28, Q: 28, R: 1, S: 1, stride: 2}}
  - {name: res3_reduce, conv: {C: 512, K: 128, P: 28, Q: 28, R: 1, S: 1}, count: 3}
  - {name: res4a_reduce, conv: {C: 512, K: 256, P: 28, Q: 28, R: 1, S: 1}}
  - {name: res4a_3x3, conv: {C: 256, K: 256, P: 14, Q: 14, R: 3, S: 3, stride: 2}}
  - {name: res4_3x3, conv: {C: 256, K: 256, P: 14, Q: 14, R: 3, S: 3}, count: 5}
  - {name: res4_expand, conv: {C: 256, K: 1024, P: 14, Q: 14, R: 1, S: 1}, count: 6}
  - {name: res4a_shortcut, conv: {C: 512, K: 1024, P: 14, Q: 14, R: 1, S: 1, stride: 2}}
  - {name: res4_reduce, conv: {C: 1024, K: 256, P: 14, Q: 14, R: 1, S: 1}, count: 5}
  - {name: res5a_reduce, conv: {C: 1024, K: 512, P: 14, Q: 14, R: 1, S: 1}}
  - {name: res5a_3x3, conv: {C: 512, K: 512, P: 7, Q: 7, R: 3, S: 3, stride: 2}}
  - {name: res5_3x3, conv: {C: 512, K: 512, P: 7, Q: 7, R: 3, S: 3}, count: 2}
  - {name: res5_expand, conv: {C: 512, K: 2048, P: 7, Q: 7, R: 1, S: 1}, count: 3}
  - {name: res5a_shortcut, conv: {C: 1024, K: 2048, P: 7, Q: 7, R: 1, S: 1, stride: 2}}
  - {name: res5_reduce, conv: {C: 2048, K: 512, P: 7, Q: 7, R: 1, S: 1}, count: 2}
  - {name: fc, conv: {C: 2048, K: 1000, P: 1, Q: 1, R: 1, S: 1}}
graph:
  nodes:
    - {layer: conv1}
    - {name: pool1, pool: {P: 56, Q: 56, R: 3, S: 3, stride: 2}, reads: conv1}
    - {layer: res2a_reduce, reads: pool1}
    - {name: res2a_3x3, layer: res2_3x3, reads: res2a_reduce}
    - {name: res2a_expand, layer: res2_expand, reads: res2a_3x3}
    - {layer: res2a_shortcut, reads: pool1, adds: res2a_expand}
    - name: res2
      repeat: 2
      reads: res2a_shortcut
      layers:
        - {name: reduce, layer: res2_reduce, reads: res2}
        - {name: 3x3, layer: res2_3x3, reads: reduce}
        - {name: expand, layer: res2_expand, reads: 3x3, adds: res2}
    - {layer: res3a_reduce, reads: res2}
    - {layer: res3a_3x3, reads: res3a_reduce}
    - {name: res3a_expand, layer: res3_expand, reads: res3a_3x3}
    - {layer: res3a_shortcut, reads: res2, adds: res3a_expand}
    - name: res3
      repeat: 3
      reads: res3a_shortcut
      layers:
        - {name: reduce, layer: res3_reduce, reads: res3}
        - {name: 3x3, layer: res3_3x3, reads: reduce}
        - {name: expand, layer: res3_expand, reads: 3x3, adds: res3}
    - {layer: res4a_reduce, reads: res3}
    - {layer: res4a_3x3, reads: res4a_reduce}
    - {name: res4a_expand, layer: res4_expand, reads: res4a_3x3}
    - {layer: res4a_shortcut, reads: res3, adds: res4a_expand}
    - name: res4
      repeat: 5
      reads: res4a_shortcut
      layers:
        - {name: reduce, layer: res4_reduce, reads: res4}
        - {name: 3x3, layer: res4_3x3, reads: reduce}
        - {name: expand, layer: res4_expand, reads: 3x3, adds: res4}
    - {layer: res5a_reduce, reads: res4}
    - {layer: res5a_3x3, reads: res5a_reduce}
    - {name: res5a_expand, layer: res5_expand, reads: res5a_3x3}
    - {layer: res5a_shortcut, reads: res4, adds: res5a_expand}
    - name: res5
      repeat: 2
      reads: res5a_shortcut
      layers:
        - {name: reduce, layer: res5_reduce, reads: res5}
        - {name: 3x3, layer: res5_3x3, reads: reduce}
        - {name: expand, layer: res5_expand, reads: 3x3, adds: res5}
    - {name: average, pool: global, reads: res5}
    - {layer: fc, reads: average}
