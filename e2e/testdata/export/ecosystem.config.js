module.exports = {
  apps: [
    {
      name: 'Shop API', namespace: 'shop', script: 'dist/main.js', node_args: '--no-warnings', instances: 3,
      balance: 'source-ip', max_memory_restart: '1.5G', kill_timeout: 2500, user: 1000, env_file: 'production.env',
      health_check: { http: '/health?deep=1', interval: '5s', timeout: 500, start_period: '1m' },
      env: { ...process.env, PORT: 3000, ANSWER: 'no', GREETING: ' $(HOME)\nbye', API_TOKEN: 'from-the-file' },
    },
    { name: '2nd', script: 'npm', args: 'start', cwd: 'web', instances: 'max', listen: [':8080', 'udp://:5353'] },
    { name: 'queue', script: 'cd jobs && ./run', autostart: false, health_check: { command: 'test -e alive' } },
    { name: 'report', script: 'report.py', autorestart: false, cron_restart: 'TZ=Europe/Paris 30 4 * * 7' },
    { name: 'migrate', script: 'bin/migrate --all', autorestart: false },
  ],
};
