heat_template_version: 2021-04-16
description: Four servers that take a new flavor two at a time, with at least two in service.

parameters:
  flavor: {type: string, default: m1.tiny}

resources:
  pool:
    type: OS::Heat::AutoScalingGroup
    properties:
      min_size: 4
      max_size: 8
      rolling_updates: {min_in_service: 2, max_batch_size: 2, pause_time: 1}
      resource:
        type: OS::Nova::Server
        properties:
          image: cirros
          flavor: {get_param: flavor}
          networks: [{network: private}]

outputs:
  servers:
    value: {get_attr: [pool, refs]}
