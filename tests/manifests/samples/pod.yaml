apiVersion: v1
kind: Pod
metadata:
  name: probe
  labels: {kueue.x-k8s.io/queue-name: team}
spec:
  containers:
    - name: main
      image: example.com/train:1
      resources: {requests: {cpu: 1}}
