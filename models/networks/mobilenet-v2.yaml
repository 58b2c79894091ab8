# MobileNetV2 at width 1.0 on one 224x224 image
# Sandler et al., 2018.
# A fully connected layer is a convolution with one output position.
layers:
  - {name: conv1, conv: {C: 3, K: 32, P: 112, Q: 112, R: 3, S: 3, stride: 2}}
  - {name: stage1a_depthwise, conv: {C: 32, P: 112, Q: 112, R: 3, S: 3, depthwise: true}}
  - {name: stage1a_project, conv: {C: 32, K: 16, P: 112, Q: 112, R: 1, S: 1}}
  - {name: stage2a_expand, conv: {C: 16, K: 96, P: 112, Q: 112, R: 1, S: 1}}
  - {name: stage2a_depthwise, conv: {C: 96, P: 56, Q: 56, R: 3, S: 3, stride: 2, depthwise: true}}
  - {name: stage2a_project, conv: {C: 96, K: 24, P: 56, Q: 56, R: 1, S: 1}}
  - {name: stage2_expand, conv: {C: 24, K: 144, P: 56, Q: 56, R: 1, S: 1}}
  - {name: stage2_depthwise, conv: {C: 144, P: 56, Q: 56, R: 3, S: 3, depthwise: true}}
  - {name: stage2_project, conv: {C: 144, K: 24, P: 56, Q: 56, R: 1, S: 1}}
  - {name: stage3a_expand, conv: {C: 24, K: 144, P: 56, Q: 56, R: 1, S: 1}}
  - {name: stage3a_depthwise, conv: {C: 144, P: 28, Q: 28, R: 3, S: 3, stride: 2, depthwise: true}}
  - {name: stage3a_project, conv: {C: 144, K: 32, P: 28, Q: 28, R: 1, S: 1}}
  - {name: stage3_expand, conv: {C: 32, K: 192, P: 28, Q: 28, R: 1, S: 1}, count: 2}
  - {name: stage3_depthwise, conv: {C: 192, P: 28, Q: 28, R: 3, S: 3, depthwise: true}, count: 2}
  - {name: stage3_project, conv: {C: 192, K: 32, P: 28, Q: 28, R: 1, S: 1}, count: 2}
  - {name: stage4a_expand, conv: {C: 32, K: 192, P: 28, Q: 28, R: 1, S: 1}}
  - {name: stage4a_depthwise, conv: {C: 192, P: 14, Q: 14, R: 3, S: 3, stride: 2, depthwise: true}}
  - {name: stage4a_project, conv: {C: 192, K: 64, P: 14, Q: 14, R: 1, S: 1}}
  - {name: stage4_expand, conv: {C: 64, K: 384, P: 14, Q: 14, R: 1, S: 1}, count: 3}
  - {name: stage4_depthwise, conv: {C: 384, P: 14, Q: 14, R: 3, S: 3, depthwise: true}, count: 3}
  - {name: stage4_project, conv: {C: 384, K: 64, P: 14, Q: 14, R: 1, S: 1}, count: 3}
  - {name: stage5a_expand, conv: {C: 64, K: 384, P: 14, Q: 14, R: 1, S: 1}}
  - {name: stage5a_depthwise, conv: {C: 384, P: 14, Q: 14, R: 3, S: 3, depthwise: true}}
  - {name: stage5a_project, conv: {C: 384, K: 96, P: 14, Q: 14, R: 1, S: 1}}
  - {name: stage5_expand, conv: {C: 96, K: 576, P: 14, Q: 14, R: 1, S: 1}, count: 2}
  - {name: stage5_depthwise, conv: {C: 576, P: 14, Q: 14, R: 3, S: 3, depthwise: true}, count: 2}
  - {name: stage5_project, conv: {C: 576, K: 96, P: 14, Q: 14, R: 1, S: 1}, count: 2}
  - {name: stage6a_expand, conv: {C: 96, K: 576, P: 14, Q: 14, R: 1, S: 1}}
  - {name: stage6a_depthwise, conv: {C: 576, P: 7, Q: 7, R: 3, S: 3, stride: 2, depthwise: true}}
  - {name: stage6a_project, conv: {C: 576, K: 160, P: 7, Q: 7, R: 1, S: 1}}
  - {name: stage6_expand, conv: {C: 160, K: 960, P: 7, Q: 7, R: 1, S: 1}, count: 2}
  - {name: stage6_depthwise, conv: {C: 960, P: 7, Q: 7, R: 3, S: 3, depthwise: true}, count: 2}
  - {name: stage6_project, conv: {C: 960, K: 160, P: 7, Q: 7, R: 1, S: 1}, count: 2}
  - {name: stage7a_expand, conv: {C: 160, K: 960, P: 7, Q: 7, R: 1, S: 1}}
  - {name: stage7a_depthwise, conv: {C: 960, P: 7, Q: 7, R: 3, S: 3, depthwise: true}}
  - {name: stage7a_project, conv: {C: 960, K: 320, P: 7, Q: 7, R: 1, S: 1}}
  - {name: conv2, conv: {C: 320, K: 1280, P: 7, Q: 7, R: 1, S: 1}}
  - {name: fc, conv: {C: 1280, K: 1000, P: 1, Q: 1, R: 1, S: 1}}
graph:
  nodes:
    - {layer: conv1}
    - {layer: stage1a_depthwise, reads: conv1}
    - {layer: stage1a_project, reads: stage1a_depthwise}
    - {layer: stage2a_expand, reads: stage1a_project}
    - {layer: stage2a_depthwise, reads: stage2a_expand}
    - {layer: stage2a_project, reads: stage2a_depthwise}
    - {layer: stage2_expand, reads: stage2a_project}
    - {layer: stage2_depthwise, reads: stage2_expand}
    - {layer: stage2_project, reads: stage2_depthwise, adds: stage2a_project}
    - {layer: stage3a_expand, reads: stage2_project}
    - {layer: stage3a_depthwise, reads: stage3a_expand}
    - {layer: stage3a_project, reads: stage3a_depthwise}
    - name: stage3
      repeat: 2
      reads: stage3a_project
      layers:
        - {name: expand, layer: stage3_expand, reads: stage3}
        - {name: depthwise, layer: stage3_depthwise, reads: expand}
        - {name: project, layer: stage3_project, reads: depthwise, adds: stage3}
    - {layer: stage4a_expand, reads: stage3}
    - {layer: stage4a_depthwise, reads: stage4a_expand}
    - {layer: stage4a_project, reads: stage4a_depthwise}
    - name: stage4
      repeat: 3
      reads: stage4a_project
      layers:
        - {name: expand, layer: stage4_expand, reads: stage4}
        - {name: depthwise, layer: stage4_depthwise, reads: expand}
        - {name: project, layer: stage4_project, reads: depthwise, adds: stage4}
    - {layer: stage5a_expand, reads: stage4}
    - {layer: stage5a_depthwise, reads: stage5a_expand}
    - {layer: stage5a_project, reads: stage5a_depthwise}
    - name: stage5
      repeat: 2
      reads: stage5a_project
      layers:
        - {name: expand, layer: stage5_expand, reads: stage5}
        - {name: depthwise, layer: stage5_depthwise, reads: expand}
        - {name: project, layer: stage5_project, reads: depthwise, adds: stage5}
    - {layer: stage6a_expand, reads: stage5}
    - {layer: stage6a_depthwise, reads: stage6a_expand}
    - {layer: stage6a_project, reads: stage6a_depthwise}
    - name: stage6
      repeat: 2
      reads: stage6a_project
      layers:
        - {name: expand, layer: stage6_expand, reads: stage6}
        - {name: depthwise, layer: stage6_depthwise, reads: expand}
        - {name: project, layer: stage6_project, reads: depthwise, adds: stage6}
    - {layer: stage7a_expand, reads: stage6}
    - {layer: stage7a_depthwise, reads: stage7a_expand}
    - {layer: stage7a_project, reads: stage7a_depthwise}
    - {layer: conv2, reads: stage7a_project}
    - {name: average, pool: global, reads: conv2}
    - {layer: fc, reads: average}
