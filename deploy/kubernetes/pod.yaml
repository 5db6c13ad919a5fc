# What the pods of every role share.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      # They would arrive as RINGSIDE_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: migrate
          image: ringside
          args: [migrate]
          envFrom: &settings
            - configMapRef: {name: settings}
            - secretRef: {name: secrets}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: &scratch
            - {name: home, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: ringside
          image: ringside
          envFrom: *settings
          securityContext: *confined
          volumeMounts: *scratch
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
