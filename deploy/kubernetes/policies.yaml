# The server adds the one exception, which lets sandboxes reach its link port.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-all
  namespace: ongoing-sandboxes
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
# What leaves a server is not limited here. It decides that for each project itself.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ongoing
  namespace: ongoing
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: ongoing
  policyTypes: [Ingress]
  ingress:
    # Your proxy, and the other servers. Narrow it to those if `trusted_proxies` covers other pods.
    - ports: [{ port: 7800 }, { port: 7801 }]
    - ports: [{ port: 7802 }]
      from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: ongoing-sandboxes }
    # The metrics ask for no key.
    - ports: [{ port: 7809 }]
      from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
