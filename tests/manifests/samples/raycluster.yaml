apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: notebook
  labels: {kueue.x-k8s.io/queue-name: team}
spec:
  enableInTreeAutoscaling: true
  headGroupSpec:
    template:
      spec:
        containers:
          - name: main
            image: example.com/train:1
            resources: {requests: {cpu: 1, memory: 1Gi}}
  workerGroupSpecs:
    - groupName: pool
      minReplicas: 3
      template:
        spec:
          containers:
            - name: main
              image: example.com/train:1
              resources: {requests: {cpu: 1}}
