# One Job for each file in the folder "inbox", as counted by scaler.py. That runs behind the Service
# folder-scaler and mounts the same volume.
apiVersion: weir.dev/v1alpha1
kind: ScaledJob
metadata:
  name: inbox
spec:
  triggers:
  - type: external-push
    metadata:
      scalerAddress: folder-scaler.default:9090
      folder: inbox
      filesPerJob: "1"
  scalingStrategy:
    acknowledge: OnReceipt  # a worker moves its file out of the folder as it starts
  jobTargetRef:
    template:
      spec:
        restartPolicy: Never
        containers:
        - name: worker
          image: busybox
          command:
          - sh
          - -c
          - for file in /work/inbox/*; do mv "$file" /work/taken/ && break; done; sleep 10
          volumeMounts:
          - {name: work, mountPath: /work}
        volumes:
        - name: work
          persistentVolumeClaim: {claimName: work}
