# ResNet-18 on one 224x224 image
# He et al., 2016.
# A fully connected layer is a convolution with one output position.
layers:
  - {name: conv1, conv: {C: 3, K: 64, P: 112, Q: 112, R: 7, S: 7, stride: 2}}
  - {name: res2_3x3, conv: {C: 64, K: 64, P: 56, Q: 56, R: 3, S: 3}, count: 4}
  - {name: res3a_3x3, conv: {C: 64, K: 128, P: 28, Q: 28, R: 3, S: 3, stride: 2}}
  - {name: res3_3x3, conv: {C: 128, K: 128, P: 28, Q: 28, R: 3, S: 3}, count: 3}
  - {name: res3a_shortcut, conv: {C: 64, K: 128, P: 28, Q: 28, R: 1, S: 1, stride: 2}}
  - {name: res4a_3x3, conv: {C: 128, K: 256, P: 14, Q: 14, R: 3, S: 3, stride: 2}}
  - {name: res4_3x3, conv: {C: 256, K: 256, P: 14, Q: 14, R: 3, S: 3}, count: 3}
  - {name: res4a_shortcut, conv: {C: 128, K: 256, P: 14, Q: 14, R: 1, S: 1, stride: 2}}
  - {name: res5a_3x3, conv: {C: 256, K: 512, P: 7, Q: 7, R: 3, S: 3, stride: 2}}
  - {name: res5_3x3, conv: {C: 512, K: 512, P: 7, Q: 7, R: 3, S: 3}, count: 3}
  - {name: res5a_shortcut, conv: {C: 256, K: 512, P: 7, Q: 7, R: 1, S: 1, stride: 2}}
  - {name: fc, conv: {C: 512, K: 1000, P: 1, Q: 1, R: 1, S: 1}}
graph:
  nodes:
    - {layer: conv1}
    - {name: pool1, pool: {P: 56, Q: 56, R: 3, S: 3, stride: 2}, reads: conv1}
    - name: res2
      repeat: 2
      reads: pool1
      layers:
        - {name: first, layer: res2_3x3, reads: res2}
        - {name: second, layer: res2_3x3, reads: first, adds: res2}
    - {layer: res3a_3x3, reads: res2}
    - {name: res3a_second, layer: res3_3x3, reads: res3a_3x3}
    - {layer: res3a_shortcut, reads: res2, adds: res3a_second}
    - {name: res3b_first, layer: res3_3x3, reads: res3a_shortcut}
    - {name: res3b_second, layer: res3_3x3, reads: res3b_first, adds: res3a_shortcut}
    - {layer: res4a_3x3, reads: res3b_second}
    - {name: res4a_second, layer: res4_3x3, reads: res4a_3x3}
    - {layer: res4a_shortcut, reads: res3b_second, adds: res4a_second}
    - {name: res4b_first, layer: res4_3x3, reads: res4a_shortcut}
    - {name: res4b_second, layer: res4_3x3, reads: res4b_first, adds: res4a_shortcut}
    - {layer: res5a_3x3, reads: res4b_second}
    - {name: res5a_second, layer: res5_3x3, reads: res5a_3x3}
    - {layer: res5a_shortcut, reads: res4b_second, adds: res5a_second}
    - {name: res5b_first, layer: res5_3x3, reads: res5a_shortcut}
    - {name: res5b_second, layer: res5_3x3, reads: res5b_first, adds: res5a_shortcut}
    - {name: average, pool: global, reads: res5b_second}
    - {layer: fc, reads: average}
