apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/name: shop-api
    app.kubernetes.io/part-of: shop
  name: shop-api
stringData:
  API_TOKEN: "from-the-file"
  DATABASE_URL: "postgres://shop@db/shop"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: shop-api
    app.kubernetes.io/part-of: shop
  name: shop-api
spec:
  minReadySeconds: 1
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: shop-api
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: shop-api
        app.kubernetes.io/part-of: shop
    spec:
      containers:
        - command: ["node", "--no-warnings", "dist/main.js"]
          env:
            - name: ANSWER
              value: "no"
            - name: API_TOKEN
              valueFrom:
                secretKeyRef:
                  key: API_TOKEN
                  name: shop-api
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef:
                  key: DATABASE_URL
                  name: shop-api
            - name: GREETING
              value: " $$(HOME)\nbye"
            - name: PORT
              value: "3000"
          image: shop:1
          livenessProbe:
            failureThreshold: 3
            httpGet:
              path: /health?deep=1
              port: 3000
              scheme: HTTP
            periodSeconds: 5
            timeoutSeconds: 1
          name: shop-api
          ports:
            - containerPort: 3000
              name: tcp-3000
              protocol: TCP
          readinessProbe:
            failureThreshold: 3
            httpGet:
              path: /health?deep=1
              port: 3000
              scheme: HTTP
            periodSeconds: 5
            timeoutSeconds: 1
          resources:
            limits:
              memory: 1536Mi
          securityContext:
            runAsUser: 1000
          startupProbe:
            failureThreshold: 60
            httpGet:
              path: /health?deep=1
              port: 3000
              scheme: HTTP
            periodSeconds: 1
            timeoutSeconds: 1
          workingDir: /app
      enableServiceLinks: false
      shareProcessNamespace: true
      terminationGracePeriodSeconds: 3
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: shop-api
    app.kubernetes.io/part-of: shop
  name: shop-api
spec:
  ports:
    - name: tcp-3000
      port: 3000
      protocol: TCP
      targetPort: 3000
  selector:
    app.kubernetes.io/name: shop-api
  sessionAffinity: ClientIP
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: app-2nd
  name: app-2nd
spec:
  minReadySeconds: 1
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: app-2nd
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: app-2nd
    spec:
      containers:
        - command: ["npm", "start"]
          image: shop:1
          name: app-2nd
          ports:
            - containerPort: 8080
              name: tcp-8080
              protocol: TCP
            - containerPort: 5353
              name: udp-5353
              protocol: UDP
          readinessProbe:
            periodSeconds: 2
            tcpSocket:
              port: 8080
          workingDir: /app/web
      enableServiceLinks: false
      shareProcessNamespace: true
      terminationGracePeriodSeconds: 10
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: app-2nd
  name: app-2nd
spec:
  ports:
    - name: tcp-8080
      port: 8080
      protocol: TCP
      targetPort: 8080
    - name: udp-5353
      port: 5353
      protocol: UDP
      targetPort: 5353
  selector:
    app.kubernetes.io/name: app-2nd
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: queue
  name: queue
spec:
  minReadySeconds: 1
  replicas: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: queue
  strategy:
    type: Recreate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: queue
    spec:
      containers:
        - command: ["sh", "-c", "cd jobs && ./run"]
          image: shop:1
          livenessProbe:
            exec:
              command:
                - sh
                - -c
                - "test -e alive"
            failureThreshold: 3
            periodSeconds: 10
            timeoutSeconds: 5
          name: queue
          readinessProbe:
            exec:
              command:
                - sh
                - -c
                - "test -e alive"
            failureThreshold: 3
            periodSeconds: 10
            timeoutSeconds: 5
          startupProbe:
            exec:
              command:
                - sh
                - -c
                - "test -e alive"
            failureThreshold: 30
            periodSeconds: 1
            timeoutSeconds: 5
          workingDir: /app
      enableServiceLinks: false
      shareProcessNamespace: true
      terminationGracePeriodSeconds: 10
---
apiVersion: batch/v1
kind: CronJob
metadata:
  labels:
    app.kubernetes.io/name: report
  name: report
spec:
  concurrencyPolicy: Replace
  jobTemplate:
    spec:
      backoffLimit: 0
      completions: 1
      parallelism: 1
      template:
        metadata:
          labels:
            app.kubernetes.io/name: report
        spec:
          containers:
            - command: ["python3", "report.py"]
              image: shop:1
              name: report
              workingDir: /app
          enableServiceLinks: false
          restartPolicy: Never
          shareProcessNamespace: true
          terminationGracePeriodSeconds: 10
  schedule: 30 4 * * 0
  suspend: false
  timeZone: Europe/Paris
---
apiVersion: batch/v1
kind: Job
metadata:
  labels:
    app.kubernetes.io/name: migrate
  name: migrate
spec:
  backoffLimit: 0
  completions: 1
  parallelism: 1
  suspend: false
  template:
    metadata:
      labels:
        app.kubernetes.io/name: migrate
    spec:
      containers:
        - command: ["bin/migrate", "--all"]
          image: shop:1
          name: migrate
          workingDir: /app
      enableServiceLinks: false
      restartPolicy: Never
      shareProcessNamespace: true
      terminationGracePeriodSeconds: 10
