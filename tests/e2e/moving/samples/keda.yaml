apiVersion: v1
kind: List
items:
- apiVersion: keda.sh/v1alpha1
  kind: ScaledJob
  metadata:
    name: render
    uid: 22222222-2222-2222-2222-222222222222
    resourceVersion: "7"
    finalizers: [finalizer.keda.sh]
    labels: {team: video}
    annotations:
      argocd.argoproj.io/tracking-id: "video:keda.sh/ScaledJob:video/render"
  spec:
    minReplicaCount: 1
    triggers:
    - type: redis
      metricType: AverageValue
      metadata: {address: "redis:6379", listName: frames, listLength: "1"}
      authenticationRef: {name: redis}
    jobTargetRef:
      template:
        spec:
          containers:
          - {name: render, image: registry.example.com/render}
  status: {lastActiveTime: "2027-01-15T08:00:00Z"}
- apiVersion: keda.sh/v1alpha1
  kind: TriggerAuthentication
  metadata: {name: redis}
  spec:
    secretTargetRef:
    - {parameter: password, name: redis, key: password}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: unrelated}
data: {answer: "no", city: Zürich}
