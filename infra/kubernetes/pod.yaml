# What the pods of every role have in common. A change here replaces the gateways too.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-role
spec:
  template:
    spec:
      automountServiceAccountToken: false
      # Otherwise a Service named halfsync-http would set HALFSYNC_HTTP_PORT to its URL.
      enableServiceLinks: false
      # Otherwise Node would be process 1, and ignore a SIGTERM that comes while it is still starting.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        # The image's user "node". Kubernetes needs the number to tell that it is not root.
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: halfsync
          command: [halfsync]
          env:
            - { name: APP, value: app.ts }
            # These win over the Secret, which may have been made from a developer's .env file.
            - { name: HALFSYNC_HOST, value: 0.0.0.0 }
            - { name: HALFSYNC_HTTP_PORT, value: "9464" }
          envFrom:
            - secretRef: { name: halfsync }
          ports:
            - { name: admin, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: admin }
            periodSeconds: 2
            failureThreshold: 60
          # Never /readyz, which fails while Redis is away: restarting a gateway then would lose the frames that it holds.
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 3
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: tmp
          emptyDir: { medium: Memory, sizeLimit: 128Mi }
