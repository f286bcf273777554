apiVersion: v2
name: demo
description: The children of rules/demo.yaml
version: 1.0.0
