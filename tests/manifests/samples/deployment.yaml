apiVersion: apps/v1
kind: Deployment
metadata:
  name: serve
  labels: {kueue.x-k8s.io/queue-name: team}
spec:
  replicas: 3
  selector: {matchLabels: {app: serve}}
  template:
    metadata:
      labels: {app: serve}
    spec:
      containers:
        - name: main
          image: example.com/train:1
          resources: {requests: {cpu: 1}}
