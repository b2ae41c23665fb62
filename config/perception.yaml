# The defaults. Copy this file, and launch with params_file:=your/copy.yaml.
# docs/node.md describes each parameter.
/**:
  ros__parameters:
    model: street
    backend: auto
    precision: auto
    tokens: auto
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
    organize_points: false
    min_confidence: ""
    roi: ""
    steady: true
    camera_height: ""
    camera_pitch: ""
    base_frame: ""
    target_frame: ""
    drivable_classes: ""
    max_range: 10.0
    max_obstacle_height: 2.0
    grid_resolution: 0.05
    jpeg_quality: 80
    camera_timeout: 3.0
