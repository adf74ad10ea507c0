apiVersion: v1
kind: Service
metadata: {name: report}
spec: {clusterIP: None}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: report
  labels: {kueue.x-k8s.io/queue-name: team}
spec:
  parallelism: 2
  template:
    spec:
      priorityClassName: urgent
      containers:
        - name: main
          image: example.com/train:1
          resources: {requests: {memory: 1Gi}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: urgent}
value: 700
---
apiVersion: v1
kind: LimitRange
metadata: {name: defaults}
spec:
  limits:
    - type: Container
      defaultRequest: {cpu: 250m, memory: 64Mi}
