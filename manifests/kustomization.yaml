apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - zonespread.yaml
# No image is published. Name the one that you pushed, here or in an overlay:
# images:
#   - {name: zonespread, newName: registry.example.com/zonespread}
