# Two replicas, with the queue in PostgreSQL. The Secret `evenkeel` must hold EVENKEEL_DATABASE_URL.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: evenkeel
        namespace: evenkeel
      spec:
        replicas: 2
        strategy:
          type: RollingUpdate
        template:
          spec:
            containers:
              - name: evenkeel
                env:
                  # Named here so that a pod without it does not start with a queue of its own.
                  - name: EVENKEEL_DATABASE_URL
                    valueFrom:
                      secretKeyRef: {name: evenkeel, key: EVENKEEL_DATABASE_URL}
            volumes:
              - name: data
                persistentVolumeClaim: null
                emptyDir: {}
  - patch: |
      $patch: delete
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: evenkeel
        namespace: evenkeel
