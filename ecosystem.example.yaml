# From the top of the checkout:
#
#   pmgo start ecosystem.example.yaml
#   curl localhost:3000 localhost:8000
#
# It needs node and python3. Add --env production for the env_production values.
apps:
  - name: web
    script: examples/node-server/app.js
    instances: max # one for each core, all on one port
    max_memory_restart: 300M
    health_check:
      http: /
    env:
      PORT: 3000
      NODE_ENV: development
    env_production:
      NODE_ENV: production

  - name: api
    script: examples/python-server/app.py
    instances: 2 # any language can share its port
    kill_timeout: 5s
    env:
      PORT: 8000

  - name: worker
    script: examples/shell-worker/worker.sh
    depends_on: [web]
    time: true # a timestamp on each log line
    env:
      INTERVAL: 5
