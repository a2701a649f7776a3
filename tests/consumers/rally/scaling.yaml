heat_template_version: "2018-08-31"
description: Servers, and a URL each to add and to remove one.

resources:
  group:
    type: OS::Heat::AutoScalingGroup
    properties:
      min_size: 1
      desired_capacity: 2
      max_size: 3
      resource:
        type: OS::Nova::Server
        properties: {image: cirros, flavor: m1.tiny, networks: [{network: private}]}
  grow:
    type: OS::Heat::ScalingPolicy
    properties: {auto_scaling_group_id: {get_resource: group}, adjustment_type: change_in_capacity, scaling_adjustment: 1}
  shrink:
    type: OS::Heat::ScalingPolicy
    properties: {auto_scaling_group_id: {get_resource: group}, adjustment_type: change_in_capacity, scaling_adjustment: -1}

outputs:
  grow:
    value: {get_attr: [grow, alarm_url]}
  shrink:
    value: {get_attr: [shrink, alarm_url]}
