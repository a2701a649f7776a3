HeatTemplateFormatVersion: '2012-12-12'
Description: One instance that runs HAProxy, and takes its configuration from its metadata.

Parameters:
  LbImageId:
    Type: String
    Description: An image with cloud-init, heat-cfntools and systemd.
    Default: Fedora-Cloud-Base-20141203-21.x86_64
  LbFlavor: {Type: String, Default: m1.small}
  LBTimeout: {Type: Number, Default: 600, Description: Seconds that HAProxy may take to start.}
  KeyName: {Type: String, Default: ''}
  LbSecurityGroups: {Type: CommaDelimitedList}
  LbConfiguration: {Type: String, Description: HAProxy's configuration before it has any members.}

Resources:
  Policy:
    Type: OS::Heat::AccessPolicy
    Properties: {AllowedResources: [LB_instance]}
  User:
    Type: AWS::IAM::User
    Properties: {Policies: [{Ref: Policy}]}
  Key:
    Type: AWS::IAM::AccessKey
    Properties: {UserName: {Ref: User}}
  Handle:
    Type: AWS::CloudFormation::WaitConditionHandle

  LB_instance:
    Type: AWS::EC2::Instance
    Metadata:
      AWS::CloudFormation::Init:
        config:
          files:
            /etc/haproxy/haproxy.cfg: {content: {Ref: LbConfiguration}, mode: '000644', owner: root, group: root}
    Properties:
      ImageId: {Ref: LbImageId}
      InstanceType: {Ref: LbFlavor}
      KeyName: {Ref: KeyName}
      SecurityGroups: {Ref: LbSecurityGroups}
      UserData:
        Fn::Replace:
        - '@STACK@': {Ref: 'AWS::StackId'}
          '@KEY@': {Ref: Key}
          '@SECRET@': {'Fn::GetAtt': [Key, SecretAccessKey]}
          '@HANDLE@': {Ref: Handle}
        - |
          #!/bin/sh
          set -e
          trap 'cfn-signal --id LB_instance --exit-code $? --reason "Starting HAProxy" "@HANDLE@"' EXIT
          command -v haproxy || yum -y install haproxy || { apt-get update && apt-get -y install haproxy; }
          if command -v setsebool; then setsebool -P haproxy_connect_any 1 || true; fi

          install -m 700 /dev/stdin /usr/local/sbin/balancer-refresh <<'END'
          #!/bin/sh
          set -e
          cfn-init --stack '@STACK@' --resource LB_instance --access-key '@KEY@' --secret-key '@SECRET@'
          cmp -s /etc/haproxy/haproxy.cfg /run/balancer.cfg && exit
          haproxy -c -f /etc/haproxy/haproxy.cfg
          systemctl reload-or-restart haproxy
          cp /etc/haproxy/haproxy.cfg /run/balancer.cfg
          END
          cat > /etc/systemd/system/balancer-refresh.service <<'END'
          [Service]
          ExecStart=/usr/local/sbin/balancer-refresh
          Restart=always
          RestartSec=10
          [Install]
          WantedBy=multi-user.target
          END

          /usr/local/sbin/balancer-refresh
          systemctl daemon-reload
          systemctl enable haproxy balancer-refresh
          systemctl start balancer-refresh

  Started:
    Type: AWS::CloudFormation::WaitCondition
    DependsOn: LB_instance
    Properties: {Handle: {Ref: Handle}, Timeout: {Ref: LBTimeout}}
