apiVersion: v1
kind: Namespace
metadata:
  name: evenkeel
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: evenkeel
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: evenkeel-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: evenkeel-reader
subjects:
  - kind: ServiceAccount
    name: evenkeel
    namespace: evenkeel
