# vLLM asks for its key under /v1 only, so nothing but the arena may reach a model's pod.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-the-arena, namespace: ringside-models}
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: ringside}
      ports: [{port: 8080}]
