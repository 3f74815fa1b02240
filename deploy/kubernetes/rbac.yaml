# All that the server may do in the cluster. It has no right in its own namespace, and none to a
# Secret anywhere.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ongoing
  namespace: ongoing
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ongoing
  namespace: ongoing-sandboxes
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, get, list, patch, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, delete, get, patch]
  # They say why a pod is slow to start.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, list, patch]
  # Only `ongoing backup` and `ongoing restore` use this, to copy volumes.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ongoing
  namespace: ongoing-sandboxes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: ongoing
subjects:
  - kind: ServiceAccount
    name: ongoing
    namespace: ongoing
