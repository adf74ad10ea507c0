apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: tune
  labels: {kueue.x-k8s.io/queue-name: team}
spec:
  entrypoint: python tune.py
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec:
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: main
              image: example.com/train:1
              resources: {requests: {cpu: 1}}
    workerGroupSpecs:
      - groupName: Small
        replicas: 2
        minReplicas: 1
        maxReplicas: 5
        numOfHosts: 2
        template:
          spec:
            containers:
              - name: main
                image: example.com/train:1
                resources: {limits: {cpu: 2}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: tune-code}
data:
  tune.py: print("tuning")
