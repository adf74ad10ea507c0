apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: store
  labels: {kueue.x-k8s.io/queue-name: team}
spec:
  replicas: 3
  selector: {matchLabels: {app: store}}
  template:
    metadata:
      labels: {app: store}
    spec:
      containers:
        - name: main
          image: example.com/train:1
          resources: {requests: {cpu: 1}}
