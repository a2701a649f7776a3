# The server does not state a user_data_format: the deployment implies SOFTWARE_CONFIG.
#
#   calor up greeter --sandbox -t examples/deployment.yaml
#   calor plan greeter --sandbox --existing --parameter who=calor
heat_template_version: 2021-04-16
description: Runs a script on a server. On a real cloud, the image needs os-collect-config and heat-agents.

parameters:
  image: {type: string, default: cirros}
  flavor: {type: string, default: m1.tiny}
  network: {type: string, default: private}
  who: {type: string, default: world}

resources:
  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}}]

  config:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      inputs: [{name: who}]
      outputs: [{name: greeting}]
      config: |
        #!/bin/sh
        printf 'Hello, %s' "$who" > "$heat_outputs_path.greeting"

  deployment:
    type: OS::Heat::SoftwareDeployment
    properties:
      server: {get_resource: server}
      config: {get_resource: config}
      input_values: {who: {get_param: who}}

outputs:
  greeting:
    value: {get_attr: [deployment, greeting]}
