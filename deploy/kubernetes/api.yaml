apiVersion: apps/v1
kind: Deployment
metadata:
  name: kiln-api
spec:
  replicas: 2
  selector:
    matchLabels: {app: kiln-api}
  template:
    metadata:
      labels: {app: kiln-api}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8000"}
    spec:
      automountServiceAccountToken: false
      # A Service named kiln would otherwise set KILN_PORT to a URL.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: data, emptyDir: {}}
      containers:
        - name: api
          image: tensorkiln
          envFrom:
            - secretRef: {name: kiln}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
          args: [serve, --workers, "0"]
          ports:
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 1Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 8
---
apiVersion: v1
kind: Service
metadata:
  name: kiln
spec:
  selector: {app: kiln-api}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kiln-api
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: kiln-api}
