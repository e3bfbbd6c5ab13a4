apiVersion: apps/v1
kind: Deployment
metadata:
  name: evenkeel
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: evenkeel
  template:
    metadata:
      labels:
        app.kubernetes.io/name: evenkeel
    spec:
      serviceAccountName: evenkeel
      enableServiceLinks: false
      # Longer than `limits.shutdown`.
      terminationGracePeriodSeconds: 70
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: evenkeel
          image: evenkeel:0.1.0
          envFrom:
            - secretRef:
                name: evenkeel
          env:
            - name: KUBECONFIG
              value: /etc/evenkeel-kubeconfig/config
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          lifecycle:
            # Lets the Service drop the pod before it stops listening.
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/evenkeel}
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/evenkeel, readOnly: true}
            - {name: kubeconfig, mountPath: /etc/evenkeel-kubeconfig, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: evenkeel
        - name: tmp
          emptyDir: {}
        - name: config
          configMap:
            name: evenkeel
        - name: kubeconfig
          secret:
            secretName: evenkeel-kubeconfig
            optional: true
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: evenkeel
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 5Gi
---
apiVersion: v1
kind: Service
metadata:
  name: evenkeel
spec:
  selector:
    app.kubernetes.io/name: evenkeel
  ports:
    - name: http
      port: 80
      targetPort: http
