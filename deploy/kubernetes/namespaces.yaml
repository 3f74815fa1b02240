apiVersion: v1
kind: Namespace
metadata:
  name: ongoing
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Put nothing else here. Whoever may create pods in a namespace can read all that it holds.
apiVersion: v1
kind: Namespace
metadata:
  name: ongoing-sandboxes
  labels:
    pod-security.kubernetes.io/enforce: restricted
