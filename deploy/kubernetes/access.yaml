# Only the workers talk to Kubernetes.
apiVersion: v1
kind: ServiceAccount
metadata: {name: worker, namespace: ringside}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: deployer, namespace: ringside-models}
rules:
  - apiGroups: [serving.kserve.io]
    resources: [inferenceservices]
    verbs: [get, list, create, delete]
  # Each server's key. Kubernetes deletes it along with its InferenceService.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  # A pod's status says why its engine crashed, or why it has no node.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer, namespace: ringside-models}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deployer}
subjects:
  - {kind: ServiceAccount, name: worker, namespace: ringside}
---
# KServe finds the credentials for reading the bucket through this account.
apiVersion: v1
kind: ServiceAccount
metadata: {name: model-reader, namespace: ringside-models}
automountServiceAccountToken: false
secrets: [{name: bucket-reader}]
