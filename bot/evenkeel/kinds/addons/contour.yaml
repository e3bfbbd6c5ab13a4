title: Contour
kinds:
  HTTPProxy.projectcontour.io:
    routes: {backends: [spec.routes.services, spec.tcpproxy.services], hosts: spec.virtualhost.fqdn}
    needs: {spec.includes: HTTPProxy}
    guards: {but: [spec.routes.timeoutPolicy, spec.routes.retryPolicy], may_add: spec.virtualhost.tls}
    ready: {condition: Valid}
    prune: safe
    read: calls and exposure
