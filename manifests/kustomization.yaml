apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - zonespread.yaml
# Set no `namespace:`, here or in an overlay: the fences must keep their own.
# Name your image, here or in an overlay:
# images:
#   - {name: zonespread, newName: registry.example.com/zonespread}
