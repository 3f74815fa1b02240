apiVersion: apps/v1
kind: Deployment
metadata:
  name: ongoing
  namespace: ongoing
spec:
  replicas: 2
  selector:
    matchLabels: &server
      app.kubernetes.io/name: ongoing
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  template:
    metadata:
      labels: *server
    spec:
      serviceAccountName: ongoing
      # They would add variables such as ONGOING_PORT, which the server refuses as unknown settings.
      enableServiceLinks: false
      # Longer than the pause before the stop, and `shutdown_seconds`.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: *server }
      containers:
        - name: server
          image: ongoing
          envFrom:
            # You make it. The manual's deployment.md lists what it holds.
            - secretRef: { name: ongoing }
          env:
            - { name: ONGOING_CONFIG, value: /etc/ongoing/ongoing.toml }
          ports:
            - { name: http, containerPort: 7800 }
            - { name: apps, containerPort: 7801 }
            - { name: link, containerPort: 7802 }
            - { name: metrics, containerPort: 7809 }
          # The port opens once the database is migrated, which may take a while.
          startupProbe:
            tcpSocket: { port: http }
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: { port: http, path: /healthz }
            periodSeconds: 3
            timeoutSeconds: 3
          # Not /healthz, which fails while the database is away. A restart would not bring that back.
          livenessProbe:
            httpGet: { port: http, path: /favicon.svg }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Requests still come until every proxy has heard that the pod is going.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            readOnlyRootFilesystem: true
          volumeMounts:
            - { name: settings, mountPath: /etc/ongoing, readOnly: true }
            - { name: data, mountPath: /var/lib/ongoing }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: settings, configMap: { name: ongoing } }
        # The database, the key and the blobs are all elsewhere.
        - { name: data, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
---
# For your Ingress or Gateway.
apiVersion: v1
kind: Service
metadata:
  name: ongoing
  namespace: ongoing
spec:
  selector:
    app.kubernetes.io/name: ongoing
  ports:
    - { name: http, port: 7800, targetPort: http }
    - { name: apps, port: 7801, targetPort: apps }
---
# For the sandboxes' runners. Running ones keep its address, so do not delete it and make it anew.
apiVersion: v1
kind: Service
metadata:
  name: ongoing-link
  namespace: ongoing
spec:
  selector:
    app.kubernetes.io/name: ongoing
  ports:
    - { name: link, port: 7802, targetPort: link }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ongoing
  namespace: ongoing
spec:
  maxUnavailable: 1
  # Otherwise no node could be drained while the database is away.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: ongoing
