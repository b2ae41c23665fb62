# The defaults. Copy this file, and launch with params_file:=your/copy.yaml.
# docs/node.md describes each parameter.
/**:
  ros__parameters:
    model: street
    backend: auto
    precision: auto
    tokens: 0
    image: ""
    depth: ""
    static_mask: ""
    record: ""
    record_budget: 5.0
    record_novelty: 0.05
    autostart: true
    mask_classes: ""
    max_rate: 0.0
    depth_tolerance: 0.05
    depth_aligned: false
    point_stride: 4
    jpeg_quality: 80
    camera_timeout: 3.0
