# Two servers, with their sandboxes in the same cluster. PostgreSQL, the S3 bucket and the Ingress
# are yours. The manual's deployment.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespaces.yaml
  - rbac.yaml
  - policies.yaml
  - servers.yaml
images:
  # Where you pushed what deploy/Dockerfile made.
  - name: ongoing
    newName: registry.example.com/ongoing
    newTag: 0.1.0
# Its name follows its contents, so a change replaces the servers, one at a time.
configMapGenerator:
  - name: ongoing
    namespace: ongoing
    files: [ongoing.toml]
