# A pool that a formula sizes: one node for every four tasks, and two at least by day (UTC).
# Try it with `weir formula`; docs/formulas.md has the language.
apiVersion: weir.dev/v1alpha1
kind: WorkerPool
metadata:
  name: daytime
spec:
  groups:
  - name: d4
    nodeSelector: {workload-profile: d4}
    capacity: {cpu: "4", memory: 16Gi}
    allocatable: {cpu: 3860m, memory: 13Gi}
    maxNodes: 10
  autoScale:
    formula: |
      hour = time().hour;
      least = hour >= 8 && hour < 18 ? 2 : 0;
      $TargetDedicatedNodes = max(least, ceil(max($PendingTasks.GetSample(1)) / 4));
