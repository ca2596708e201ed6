name: studio
type: Microsoft.App/managedEnvironments
properties:
  workloadProfiles:
  - {name: Consumption, workloadProfileType: Consumption}
  - {name: D8, workloadProfileType: D8, minimumCount: 0, maximumCount: 4}
