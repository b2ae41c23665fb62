# Nav2's local costmap from this node's topics, with stock plugins alone, on Humble and Jazzy.
# Put this block in place of `local_costmap` in your Nav2 parameters. docs/integrations.md says what
# to adapt.
local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      robot_radius: 0.3
      update_frequency: 10.0
      publish_frequency: 5.0
      transform_tolerance: 0.5
      rolling_window: true
      width: 12
      height: 12
      resolution: 0.05
      track_unknown_space: true  # or all that the camera has not seen would count as free
      plugins: [spino_layer, inflation_layer]
      spino_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        # Heights are along the global frame's z here. The node has applied its own limit.
        min_obstacle_height: -100.0
        max_obstacle_height: 100.0
        observation_sources: scan obstacles clearing
        scan:
          topic: /spino/scan
          data_type: LaserScan
          marking: true
          clearing: false
          obstacle_max_range: 6.0
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
          expected_update_rate: 1.0  # seconds: the controller waits while the node is silent
        obstacles:
          topic: /spino/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false
          obstacle_max_range: 6.0
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
        clearing:
          topic: /spino/clearing
          data_type: PointCloud2
          marking: false
          clearing: true
          raytrace_max_range: 6.5
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.6
        cost_scaling_factor: 3.0
