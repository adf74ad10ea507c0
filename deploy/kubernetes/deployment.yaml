# Runs the bridge in its cluster. The Secret `bridge` has QUEUEING_URL and QUEUEING_TOKEN.
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: queueing, name: bridge}
spec:
  # More are safe, and need no leader, but each repeats the others' calls.
  replicas: 1
  selector: {matchLabels: {app: queueing-bridge}}
  template:
    metadata: {labels: {app: queueing-bridge}}
    spec:
      serviceAccountName: bridge
      securityContext: {runAsNonRoot: true, runAsUser: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: bridge
          image: queueing-bridge  # Build the Dockerfile beside this file, and push it to your registry.
          command: [queueing, bridge]
          args: []  # Such as [--flavor, east].
          envFrom: [{secretRef: {name: bridge}}]
          resources: {requests: {cpu: 100m, memory: 256Mi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
