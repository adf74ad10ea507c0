apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: search
  labels: {kueue.x-k8s.io/queue-name: team}
spec:
  network: {enableDNSHostnames: true}
  replicatedJobs:
    - name: driver
      template:
        spec:
          template:
            spec:
              containers:
                - name: main
                  image: example.com/train:1
                  resources: {requests: {cpu: 500m}}
    - name: workers
      replicas: 2
      template:
        spec:
          parallelism: 4
          completions: 3
          template:
            spec:
              containers:
                - name: main
                  image: example.com/train:1
                  resources: {requests: {cpu: 1, memory: 1Gi}}
