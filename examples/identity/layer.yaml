HeatTemplateFormatVersion: '2012-12-12'
Description: A new colour updates `Steady` in place, and replaces `Painted`.

Parameters:
  Colour: {Type: String}
  Parent: {Type: String}

Resources:
  Steady:
    Type: AWS::EC2::Instance
    Metadata: {colour: {Ref: Colour}}
    Properties:
      ImageId: cirros
      InstanceType: m1.tiny
      UserData: {'Fn::Join': [' ', ['#', {Ref: Parent}, {Ref: 'AWS::StackId'}, {Ref: 'AWS::StackName'}]]}
  Painted:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: cirros
      InstanceType: m1.tiny
      UserData: {'Fn::Join': [' ', ['#', {Ref: Colour}]]}

Outputs:
  Identity: {Value: {Ref: 'AWS::StackId'}}
