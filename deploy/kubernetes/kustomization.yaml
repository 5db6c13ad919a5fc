# kubectl apply -k deploy/kubernetes
# See docs/operating/production.md for the two Secrets that it needs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespaces.yaml, access.yaml, network.yaml, web.yaml, workers.yaml]
patches:
  - path: pod.yaml
    target: {kind: Deployment}
images:
  - {name: ringside, newName: registry.example/ringside, newTag: "0.2.0"}
configMapGenerator:
  - name: settings
    namespace: ringside
    literals:
      - RINGSIDE_PUBLIC_URL=https://arena.example
      # The addresses of your ingress controller's pods.
      - RINGSIDE_TRUSTED_PROXIES=10.0.0.0/8
      - RINGSIDE_ARTIFACT_URL=s3://ringside/models
      - RINGSIDE_DEPLOYER=kserve
      - RINGSIDE_KSERVE_NAMESPACE=ringside-models
      - RINGSIDE_KSERVE_SERVICE_ACCOUNT=model-reader
      # The second is built with `--build-arg TORCH_BACKEND=cu130`, for large reward models and guards.
      - RINGSIDE_KSERVE_IMAGES=transformers=registry.example/ringside:0.2.0,transformers_gpu=registry.example/ringside:0.2.0-cu130
      - RINGSIDE_KSERVE_GPU_COUNT=1
      - RINGSIDE_KSERVE_GPU_MEMORY_GB=24
