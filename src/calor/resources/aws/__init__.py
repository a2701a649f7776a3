"""The types that CloudFormation templates use. Wait conditions and IAM are in `software`."""
