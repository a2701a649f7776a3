# A parameter that only the metadata reads updates the server in place, and its agent sees the new value.
#
#   calor up app --sandbox -t examples/metadata.yaml
#   calor up app --sandbox --existing --parameter log_level=debug
heat_template_version: 2021-04-16
description: A server that reads its settings with heat-cfntools, by a key that opens nothing else.

parameters:
  image: {type: string, default: cirros}
  flavor: {type: string, default: m1.tiny}
  network: {type: string, default: private}
  log_level: {type: string, default: info}

resources:
  policy:
    type: OS::Heat::AccessPolicy
    properties: {AllowedResources: [server]}

  user:
    type: AWS::IAM::User
    properties: {Policies: [{get_resource: policy}]}

  key:
    type: AWS::IAM::AccessKey
    properties: {UserName: {get_resource: user}}

  server:
    type: OS::Nova::Server
    metadata:
      app: {log_level: {get_param: log_level}}
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}}]
      user_data:
        str_replace:
          params:
            STACK: {get_param: OS::stack_name}
            ACCESS: {get_resource: key}
            SECRET: {get_attr: [key, SecretAccessKey]}
          template: |
            #!/bin/sh
            cfn-get-metadata --stack STACK --resource server --key app --access-key ACCESS --secret-key SECRET
