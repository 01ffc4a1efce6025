# Set `image` below to where you pushed the result of `make image`, then:
#   kubectl create secret generic jobd --from-literal=redis=redis://HOST:6379/0
#   kubectl apply -f deploy/kubernetes/jobd.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: jobd
data:
  jobd.yaml: |
    shutdown_grace: 25s # if you raise it, raise terminationGracePeriodSeconds too

    queues:
      default:
        command: printf '%s got %s\n' "$(hostname)" "$(cat)"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: jobd
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: jobd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: jobd}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7480"
    spec:
      terminationGracePeriodSeconds: 35 # at least shutdown_grace plus 5 s
      # A Service named jobd would otherwise fill the environment with JOBD_ variables.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: jobd
          image: jobd:latest
          imagePullPolicy: IfNotPresent
          env:
            - name: JOBD_REDIS
              valueFrom:
                secretKeyRef: {name: jobd, key: redis}
          ports:
            - {name: http, containerPort: 7480}
          # Liveness ignores Redis, so that running jobs ride out an outage.
          livenessProbe:
            httpGet: {path: /healthz, port: http} # with listen_tls, add scheme: HTTPS to both probes
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: {cpu: 100m, memory: 128Mi} # handlers run in this container too
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/jobd, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: jobd}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: jobd
spec:
  selector: {app.kubernetes.io/name: jobd}
  ports:
    - {name: http, port: 7480, targetPort: http}
