title: GKE
kinds:
  BackendConfig.cloud.google.com:
    guards: {fields: [spec.iap, spec.securityPolicy, spec.healthCheck, spec.sessionAffinity]}
    prune: safe
  FrontendConfig.networking.gke.io: {prune: safe}
  ManagedCertificate.networking.gke.io: {guards: {}, prune: safe}
  HealthCheckPolicy.networking.gke.io: {guards: {}, prune: safe}
  GCPBackendPolicy.networking.gke.io:
    guards: {but: [spec.default.timeoutSec, spec.default.logging, spec.default.connectionDraining]}
    prune: safe
  ServiceExport.net.gke.io:
    # Callers in other clusters rely on its being there.
    guards: {fields: metadata.name}
    serves: {metadata.name: Service}
    prune: safe
    read: calls and exposure
    names_only: true
  PodMonitoring.monitoring.googleapis.com: {selects: {selector: spec.selector, monitors: true}, prune: safe}
  Rules.monitoring.googleapis.com: {plural: rules, prune: safe}
annotations:
  networking.gke.io/managed-certificates: {needs: ManagedCertificate, moves: true}
  networking.gke.io/v1beta1.FrontendConfig: {needs: FrontendConfig, moves: true}
