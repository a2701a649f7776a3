# A server reports that it is ready, and what it reports reaches the metadata of a server that comes after it.
#
#   calor up relay --sandbox -t examples/signals.yaml
heat_template_version: 2021-04-16
description: The second server starts once the first has sent it a token.

parameters:
  image: {type: string, default: cirros}
  flavor: {type: string, default: m1.tiny}
  network: {type: string, default: private}

resources:
  handle:
    type: OS::Heat::WaitConditionHandle

  leader:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}}]
      user_data_format: RAW
      user_data:
        str_replace:
          params: {NOTIFY: {get_attr: [handle, curl_cli]}}
          template: |
            #!/bin/sh
            NOTIFY --data-binary '{"id": "leader", "status": "SUCCESS", "data": "token-42"}'

  ready:
    type: OS::Heat::WaitCondition
    depends_on: leader
    properties: {handle: {get_resource: handle}, timeout: 600}

  follower:
    type: OS::Nova::Server
    metadata: {join_with: {get_attr: [ready, data]}}
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}}]

outputs:
  signal:
    description: Run this to signal as the leader would.
    value: {get_attr: [handle, curl_cli]}
  heard:
    value: {get_attr: [ready, data]}
