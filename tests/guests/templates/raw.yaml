heat_template_version: 2021-04-16
description: RAW user data, made of a cloud-config, a script and a handwritten MIME message. Each part signals.

resources:
  handle:
    type: OS::Heat::WaitConditionHandle

  settings:
    type: OS::Heat::CloudConfig
    properties:
      cloud_config:
        write_files: [{path: /etc/motto, content: "café ☕"}]
        runcmd:
        - str_replace:
            params: {NOTIFY: {get_attr: [handle, curl_cli]}}
            template: |
              NOTIFY --data-binary "{\"id\": \"cloud-config\", \"data\": \"$(cat /etc/motto)\"}"

  script:
    type: OS::Heat::SoftwareConfig
    properties:
      config:
        str_replace:
          params: {NOTIFY: {get_attr: [handle, curl_cli]}}
          template: |
            #!/bin/sh
            [ -e /var/lib/heat-cfntools ] && kind=wrapped || kind=bare
            NOTIFY --data-binary "{\"id\": \"script\", \"data\": \"$kind on $(hostname)\"}"

  user_data:
    type: OS::Heat::MultipartMime
    properties:
      parts:
      - config: {get_resource: settings}
      - config: {get_resource: script}
      - type: multipart
        config:
          str_replace:
            params: {NOTIFY: {get_attr: [handle, curl_cli]}}
            template: |
              Content-Type: multipart/mixed; boundary="cut"
              MIME-Version: 1.0

              --cut
              Content-Type: text/x-shellscript

              #!/bin/sh
              NOTIFY --data-binary '{"id": "handwritten", "data": "naïve ✓"}'
              --cut--

  server:
    type: OS::Nova::Server
    properties:
      name: raw
      image: cirros
      flavor: m1.tiny
      networks: [{network: private}]
      config_drive: true
      user_data_format: RAW
      user_data: {get_resource: user_data}

  ready:
    type: OS::Heat::WaitCondition
    properties: {handle: {get_resource: handle}, count: 3, timeout: 1800}

outputs:
  heard: {value: {get_attr: [ready, data]}}
