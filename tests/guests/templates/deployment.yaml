heat_template_version: 2021-04-16
description: A server with user data of its own, and a deployment that reads what that user data wrote.

parameters:
  who: {type: string}
  transport: {type: string}

resources:
  # To os-collect-config, a dot ends a resource's name.
  web.1:
    type: OS::Nova::Server
    properties:
      image: cirros
      flavor: m1.tiny
      networks: [{network: private}]
      config_drive: true
      software_config_transport: {get_param: transport}
      user_data: |
        Content-Type: multipart/mixed; boundary="cut"
        MIME-Version: 1.0

        --cut
        Content-Type: text/cloud-config

        write_files: [{path: /etc/greeting, content: Grüß dich}]
        --cut
        Content-Type: text/x-shellscript

        #!/bin/sh
        echo ✓ > /etc/ending
        --cut--

  config:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      inputs: [{name: who}]
      outputs: [{name: said}]
      config: |
        #!/bin/sh -e
        echo "$deploy_action" >> /etc/actions
        printf '%s, %s %s' "$(cat /etc/greeting)" "$who" "$(cat /etc/ending)" > "$heat_outputs_path.said"
        echo "Ran" $(cat /etc/actions) "by" $(sed -n 's/^collectors = //p' /etc/os-collect-config.conf) | tee /dev/console

  deployment:
    type: OS::Heat::SoftwareDeployment
    properties:
      server: {get_resource: web.1}
      config: {get_resource: config}
      actions: [CREATE, UPDATE, DELETE]
      input_values: {who: {get_param: who}}

outputs:
  said: {value: {get_attr: [deployment, said]}}
  printed: {value: {get_attr: [deployment, deploy_stdout]}}
