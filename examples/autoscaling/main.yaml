# Web servers behind a load balancer. Alarms on their CPU use add and remove them. Policies need a server:
#
#   calor serve --sandbox --write-clouds clouds.yaml
#
# docs/sandbox.md goes on from there.
heat_template_version: 2021-04-16
description: Two to five web servers in a load balancer's pool, scaled by alarms.

parameters:
  image: {type: string, default: cirros}
  flavor: {type: string, default: m1.tiny}
  network: {type: string, default: private}
  subnet: {type: string, default: private-subnet}
  external_network: {type: string, default: public}
  cooldown: {type: number, default: 60, description: Seconds between one change of size and the next.}

resources:
  balancer:
    type: OS::Octavia::LoadBalancer
    properties: {vip_subnet: {get_param: subnet}}

  listener:
    type: OS::Octavia::Listener
    properties: {loadbalancer: {get_resource: balancer}, protocol: HTTP, protocol_port: 80}

  pool:
    type: OS::Octavia::Pool
    properties: {listener: {get_resource: listener}, protocol: HTTP, lb_algorithm: ROUND_ROBIN}

  monitor:
    type: OS::Octavia::HealthMonitor
    properties: {pool: {get_resource: pool}, type: HTTP, delay: 5, timeout: 3, max_retries: 2}

  address:
    type: OS::Neutron::FloatingIP
    properties:
      floating_network: {get_param: external_network}
      port_id: {get_attr: [balancer, vip_port_id]}

  firewall:
    type: OS::Neutron::SecurityGroup
    properties:
      rules: [{protocol: tcp, port_range_min: 8080, port_range_max: 8080}]

  web:
    type: OS::Heat::AutoScalingGroup
    properties:
      min_size: 2
      max_size: 5
      rolling_updates: {min_in_service: 2, max_batch_size: 1}
      resource:
        type: member.yaml
        properties:
          image: {get_param: image}
          flavor: {get_param: flavor}
          network: {get_param: network}
          subnet: {get_param: subnet}
          firewall: {get_resource: firewall}
          pool: {get_resource: pool}
          server_group: {get_param: "OS::stack_id"}

  grow:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: web}
      adjustment_type: change_in_capacity
      scaling_adjustment: 1
      cooldown: {get_param: cooldown}

  shrink:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: web}
      adjustment_type: change_in_capacity
      scaling_adjustment: -1
      cooldown: {get_param: cooldown}

  # The metric `cpu` counts nanoseconds, so a server that is busy for all of a period uses 300e9.
  busy:
    type: OS::Aodh::GnocchiAggregationByResourcesAlarm
    properties:
      <<: &cpu
        resource_type: instance
        metric: cpu
        aggregation_method: "rate:mean"
        granularity: 300
        evaluation_periods: 1
        query:
          str_replace:
            template: '{"=": {"server_group": "STACK"}}'
            params: {STACK: {get_param: "OS::stack_id"}}
      description: The servers use more than 80% of a CPU.
      comparison_operator: gt
      threshold: 240000000000
      alarm_actions: [{get_attr: [grow, alarm_url]}]

  idle:
    type: OS::Aodh::GnocchiAggregationByResourcesAlarm
    properties:
      <<: *cpu
      description: The servers use less than 20% of a CPU.
      comparison_operator: lt
      threshold: 60000000000
      # Aodh calls this one with a token, so the URL is no secret.
      alarm_actions: [{list_join: ["", ["trust+", {get_attr: [shrink, signal_url]}]]}]

outputs:
  url:
    value: {list_join: ["", ["http://", {get_attr: [address, floating_ip_address]}]]}
  size:
    value: {get_attr: [web, current_size]}
  pool:
    value: {get_resource: pool}
  busy_alarm:
    value: {get_resource: busy}
  idle_alarm:
    value: {get_resource: idle}
