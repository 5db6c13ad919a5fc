apiVersion: apps/v1
kind: Deployment
metadata: {name: quick-worker, namespace: ringside}
spec:
  selector:
    matchLabels: {role: quick-worker}
  template:
    metadata:
      labels: {role: quick-worker}
    spec:
      serviceAccountName: worker
      containers:
        - name: ringside
          args: [worker, --queue, quick]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 4Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: slow-worker, namespace: ringside}
spec:
  selector:
    matchLabels: {role: slow-worker}
  template:
    metadata:
      labels: {role: slow-worker}
    spec:
      serviceAccountName: worker
      containers:
        - name: ringside
          args: [worker, --queue, slow]
          resources:
            # Weights pass through this pod's disk on their way to the bucket.
            requests: {cpu: 500m, memory: 1Gi, ephemeral-storage: 100Gi}
            limits: {memory: 8Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: scheduler, namespace: ringside}
spec:
  selector:
    matchLabels: {role: scheduler}
  template:
    metadata:
      labels: {role: scheduler}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: ringside
          args: [scheduler]
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {memory: 512Mi}
