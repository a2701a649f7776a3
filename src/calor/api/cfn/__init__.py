"""The CloudFormation-compatible API."""
