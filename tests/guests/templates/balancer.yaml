HeatTemplateFormatVersion: '2012-12-12'
Description: A load balancer in front of one fixed instance and a scaling group.

Parameters:
  LbImageId: {Type: String, Default: cirros}
  LBTimeout: {Type: Number, Default: 1800}
  Size: {Type: Number, Default: 2}

Resources:
  Fixed:
    Type: AWS::EC2::Instance
    Properties: {ImageId: cirros, InstanceType: m1.tiny}

  Balancer:
    Type: AWS::ElasticLoadBalancing::LoadBalancer
    Properties:
      AvailabilityZones: [nova]
      Instances: [{Ref: Fixed}]
      Listeners:
      - {LoadBalancerPort: 80, InstancePort: 8080, Protocol: HTTP}
      - {LoadBalancerPort: 81, InstancePort: 8081, Protocol: TCP}
      HealthCheck: {Target: 'HTTP:8081/health', Interval: 5, Timeout: 5, HealthyThreshold: 1, UnhealthyThreshold: 2}

  Member:
    Type: AWS::AutoScaling::LaunchConfiguration
    Properties: {ImageId: cirros, InstanceType: m1.tiny}
  Group:
    Type: AWS::AutoScaling::AutoScalingGroup
    Properties:
      AvailabilityZones: [nova]
      LaunchConfigurationName: {Ref: Member}
      LoadBalancerNames: [{Ref: Balancer}]
      MinSize: 1
      MaxSize: 3
      DesiredCapacity: {Ref: Size}
  Grow:
    Type: AWS::AutoScaling::ScalingPolicy
    Properties: {AutoScalingGroupName: {Ref: Group}, AdjustmentType: ChangeInCapacity, ScalingAdjustment: 1}

Outputs:
  Address: {Value: {'Fn::GetAtt': [Balancer, DNSName]}}
  Members: {Value: {'Fn::GetAtt': [Group, InstanceList]}}
