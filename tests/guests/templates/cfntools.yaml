HeatTemplateFormatVersion: '2012-12-12'
Description: An instance that cfn-init sets up, and that cfn-hup sets up again when its metadata changes.

Parameters:
  Motto: {Type: String}

Resources:
  Policy:
    Type: OS::Heat::AccessPolicy
    Properties: {AllowedResources: [Server]}
  User:
    Type: AWS::IAM::User
    Properties: {Policies: [{Ref: Policy}]}
  Key:
    Type: AWS::IAM::AccessKey
    Properties: {UserName: {Ref: User}}
  Handle:
    Type: OS::Heat::UpdateWaitConditionHandle

  Server:
    Type: AWS::EC2::Instance
    Metadata:
      AWS::CloudFormation::Init:
        config:
          files:
            /etc/motto: {content: {Ref: Motto}}
            /etc/cfn/credentials:
              mode: '000400'
              content:
                Fn::Replace:
                - {'@KEY@': {Ref: Key}, '@SECRET@': {'Fn::GetAtt': [Key, SecretAccessKey]}}
                - |
                  AWSAccessKeyId=@KEY@
                  AWSSecretKey=@SECRET@
            /etc/cfn/cfn-hup.conf:
              content:
                Fn::Replace:
                - '@STACK@': {Ref: 'AWS::StackName'}
                - |
                  [main]
                  stack=@STACK@
                  credential-file=/etc/cfn/credentials
            /etc/cfn/hooks.conf:
              content: |
                [again]
                triggers=post.update
                path=Resources.Server.Metadata
                action=/opt/aws/bin/cfn-init --resource Server
                runas=root
          commands:
            report:
              command:
                Fn::Replace:
                - '@HANDLE@': {Ref: Handle}
                - |
                  printf '%s;' "$(cat /etc/motto)" >> /etc/mottos
                  /opt/aws/bin/cfn-signal --id mottos --data "$(cat /etc/mottos)" '@HANDLE@'
    Properties:
      ImageId: cirros
      InstanceType: m1.tiny
      KeyName: mine
      UserData:
        Fn::Base64: |
          #!/bin/sh -e
          # cfn-init gets no key here, so it reads the metadata that came with the user data.
          /opt/aws/bin/cfn-init --resource Server
          echo "ec2-user becomes «$(runuser -u ec2-user -- sudo -n id -un)»"
          echo "ec2-user's key: $(cat ~ec2-user/.ssh/authorized_keys)"
          while /opt/aws/bin/cfn-hup --no-daemon; do echo "cfn-hup has polled" > /dev/console; sleep 3; done &

  Applied:
    Type: AWS::CloudFormation::WaitCondition
    DependsOn: Server
    Properties: {Handle: {Ref: Handle}, Timeout: 1800}

Outputs:
  Heard: {Value: {'Fn::GetAtt': [Applied, Data]}}
