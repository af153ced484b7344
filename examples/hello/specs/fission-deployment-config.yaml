apiVersion: fission.io/v1
kind: DeploymentConfig
name: hello
uid: 6f1d2c0e-8b53-4a7e-9c41-3e5a7d90b2f4
