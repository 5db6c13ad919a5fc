apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: ringside}
spec:
  replicas: 2
  selector:
    matchLabels: {role: web}
  template:
    metadata:
      labels: {role: web}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: ringside
          args: [web, --host, 0.0.0.0]
          ports: [{name: http, containerPort: 8000}]
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 20
            timeoutSeconds: 5
          lifecycle:
            # Time for the ingress to stop sending requests here.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: ringside}
spec:
  selector: {role: web}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, namespace: ringside}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {role: web}
