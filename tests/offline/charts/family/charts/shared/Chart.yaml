apiVersion: v2
name: shared
version: 2.0.0
type: library
