apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  name: stack
  labels: {kueue.x-k8s.io/queue-name: team}
spec:
  components:
    - template: {apiVersion: v1, kind: Service, metadata: {name: stack}, spec: {clusterIP: None}}
    - template:
        apiVersion: apps/v1
        kind: Deployment
        spec:
          replicas: 2
          template:
            spec:
              containers:
                - name: main
                  image: example.com/train:1
                  resources: {requests: {cpu: 1}}
    - podSets: [{path: "template.spec.stages[0].template", replicas: 5}]
      template:
        apiVersion: example.com/v1
        kind: Renderer
        spec:
          stages:
            - template:
                spec:
                  containers:
                    - name: main
                      image: example.com/train:1
                      resources: {requests: {cpu: 100m}}
