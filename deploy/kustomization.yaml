apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Made by: bylaw manifests --image bylaw:latest > deploy/bylaw.yaml
resources:
  - bylaw.yaml
# No image is published. Build one (docs/deployment.md) and name it here, or in an overlay:
# images:
#   - {name: bylaw, newName: registry.example.com/bylaw, newTag: 0.1.0}
