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
