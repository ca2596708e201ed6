# One Job for each item on a Redis list, at most four at once. `make demo` runs this.
# The address and the image are the local cluster's: put in your own.
apiVersion: weir.dev/v1alpha1
kind: ScaledJob
metadata:
  name: render
spec:
  maxReplicaCount: 4
  pollingInterval: 1
  triggers:
  - type: redis
    metadata:
      addressFromEnv: REDIS_ADDRESS
      listName: frames
      listLength: "1"
  jobTargetRef:
    backoffLimit: 0
    template:
      spec:
        restartPolicy: Never
        containers:
        - name: render
          image: localhost/weir-worker:local
          env:
          - {name: REDIS_ADDRESS, value: "10.200.0.1:6379"}
          resources:
            requests: {cpu: 50m, memory: 16Mi}
          command:
          - sh
          - -ec
          - |
            frame=$(redis "$REDIS_ADDRESS" LPOP frames)
            [ -n "$frame" ] || exit 0
            sleep 2
            redis "$REDIS_ADDRESS" RPUSH rendered "$frame $HOSTNAME"
