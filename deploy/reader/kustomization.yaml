# An account that can read what the checks need. Apply it to every cluster of the fleet.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: evenkeel
resources:
  - account.yaml
  - cluster-role.yaml
