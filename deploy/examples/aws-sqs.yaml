# The operator reads the queue with its own IAM role: see docs/authentication.md.
apiVersion: weir.dev/v1alpha1
kind: TriggerAuthentication
metadata:
  name: aws
spec:
  podIdentity: {provider: aws}
---
apiVersion: weir.dev/v1alpha1
kind: ScaledJob
metadata:
  name: thumbnails
spec:
  maxReplicaCount: 50
  triggers:
  - type: aws-sqs-queue
    metadata:
      queueURL: https://sqs.eu-west-1.amazonaws.com/111122223333/thumbnails
      awsRegion: eu-west-1
      queueLength: "1"
    authenticationRef: {name: aws}
  jobTargetRef:
    template:
      spec:
        restartPolicy: Never
        containers:
        - name: worker
          image: registry.example.com/thumbnails
