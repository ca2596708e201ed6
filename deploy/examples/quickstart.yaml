# A Redis, and one Job for each item on its list "tasks". docs/getting-started.md walks through it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: redis, namespace: default}
spec:
  selector:
    matchLabels: {app: redis}
  template:
    metadata:
      labels: {app: redis}
    spec:
      containers:
      - {name: redis, image: "redis:7-alpine"}
---
apiVersion: v1
kind: Service
metadata: {name: redis, namespace: default}
spec:
  selector: {app: redis}
  ports:
  - port: 6379
---
apiVersion: weir.dev/v1alpha1
kind: ScaledJob
metadata: {name: tasks, namespace: default}
spec:
  maxReplicaCount: 3
  triggers:
  - type: redis
    metadata: {address: "redis.default.svc:6379", listName: tasks, listLength: "1"}
  jobTargetRef:
    template:
      spec:
        restartPolicy: Never
        containers:
        - name: worker
          image: redis:7-alpine
          command: [sh, -ec, "redis-cli -h redis LPOP tasks; sleep 20"]
