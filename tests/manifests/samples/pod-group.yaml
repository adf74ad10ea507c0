apiVersion: v1
kind: Pod
metadata:
  generateName: leader-
  labels: {kueue.x-k8s.io/queue-name: team, kueue.x-k8s.io/pod-group-name: solver, role: leader}
  annotations: {kueue.x-k8s.io/pod-group-total-count: "3"}
spec:
  containers:
    - name: main
      image: example.com/train:1
      resources: {requests: {cpu: 2}}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: worker-
  labels: {kueue.x-k8s.io/queue-name: team, kueue.x-k8s.io/pod-group-name: solver, role: worker}
  annotations: {kueue.x-k8s.io/pod-group-total-count: "3"}
spec:
  containers:
    - name: main
      image: example.com/train:1
      resources: {requests: {cpu: 1}}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: worker-
  labels: {kueue.x-k8s.io/queue-name: team, kueue.x-k8s.io/pod-group-name: solver, role: worker}
  annotations: {kueue.x-k8s.io/pod-group-total-count: "3"}
spec:
  containers:
    - name: main
      image: example.com/train:1
      resources: {requests: {cpu: 1000m}}
