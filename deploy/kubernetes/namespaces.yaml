apiVersion: v1
kind: Namespace
metadata:
  name: ringside
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
# Whoever can start a pod can read the Secrets beside it, so models get a namespace of their own.
apiVersion: v1
kind: Namespace
metadata:
  name: ringside-models
  labels: {pod-security.kubernetes.io/enforce: baseline}
