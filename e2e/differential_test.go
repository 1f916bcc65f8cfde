package e2e

import (
	"strings"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

// omitted are PM2's jlist fields and variables that pmgo may not have. A name
// with a $ is omitted only as a variable.
var omitted = strings.Fields(`automation axm_dynamic kill_retry_time km_link vizion vizion_running windowsHide
	prev_restart_delay _pm2_version _tree_pids PM2_INTERACTOR_PROCESSING PM2_JSON_PROCESSING SILENT
	port env_production merge_logs log_date_format node_version $exit_code $node_args $script`)

var peerFiles = map[string]string{
	"apps.config.js": `module.exports = { apps: [
  { name: 'my_job', script: 'job.sh', args: 'a "b c" --d="e f"', merge_logs: false, instance_var: 'SLOT', filter_env: ['HIDDEN'],
    env: { MODE: 'dev' }, env_production: { MODE: 'live' }, out_file: 'out/job.log', error: 'out/job.err', pid_file: 'job.pid',
    max_memory_restart: '300M', cron_restart: '0 0 1 1 *', max_restarts: 5, min_uptime: '2s', stop_exit_codes: [3, 4] },
  { name: 'web', script: 'web.js', instances: 2, namespace: 'shop', node_args: '--no-warnings', port: 4000,
    env: { MODE: 'dev', LIST: [1, 2], ON: true }, env_production: { MODE: 'live' }, killTimeout: 3000 },
] };`,
	"one.yml":  "script: job.sh\nname: one\nlog_file: true\nwatch: [src]\nignore_watch: [tmp]\nlog_date_format: YYYY\nincrement_var: N\nenv: {N: 7}\n",
	"two.yml":  "script: job.sh\nname: one\n",
	"bad.json": `{script: "job.sh", instances: {}}`,
	"crash.sh": "exit 3",
}

// After each command, both must show the same exit status, jlist fields, log
// files and environment of each child.
func TestSameAsPM2(t *testing.T) {
	t.Parallel()
	sequences := map[string][]string{
		"scripts": {
			"A=1 start job.sh --name a --namespace jobs -k 2000 --log-type json -- x y",
			"start job.sh --name a",
			"start web.js",
			"start job.sh -i 2 -x --name b --merge-logs -o b.log",
			"id b",
			"A=2 restart a",
			"A=3 restart jobs --update-env",
			"stop /^b/ 1",
			"start b",
			"reset a",
			"restart nobody",
			"delete job.sh",
			"start missing.js",
			"delete all",
			"stop all",
		},
		"files": {
			"start one.yml",
			"HIDDEN_VAR=1 start apps.config.js --env production --only my_job",
			"startOrRestart apps.config.js --env production --only web",
			"start bad.json",
			"restart web --env production",
			"reload apps.config.js --only web",
			"stop apps.config.js --only my_job",
			"delete apps.config.js",
		},
	}
	if testenv.Full() {
		sequences["flags"] = []string{
			"start web.js -i max --name max",
			"start web.js -i -1 --name spare -e /dev/null -l both.log",
			"start web.js -i 1 --name one --node-args=--no-warnings --time -p one.pid",
			"start job.sh --name sh --interpreter sh --max-memory-restart 1G --restart-delay 500 --no-treekill",
			"start job.sh --name patient --exp-backoff-restart-delay 100 --max-restarts 3",
			"restart sh --max-memory-restart 200M -- new args",
			"reload sh",
			"B=1 reload one --update-env",
			"flush",
			"reloadLogs",
			"sendSignal SIGWINCH one",
			"describe one",
			"describe nobody",
			"env 0",
			"id nobody",
			"pid nobody",
			"nonsense",
			"list --nonsense",
		}
		sequences["saving"] = []string{
			"A=1 start job.sh --name a",
			"start job.sh --name b --namespace jobs",
			"save",
			"kill; A=2 resurrect",
			"resurrect",
			"restart 0",
			"start 0",
			"stop all",
			"start all",
			"delete a",
			"start job.sh --name c",
			"delete all",
			"save",
			"resurrect",
		}
	}
	for name, lines := range sequences {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pm2, pmgo := contestants(t, peerFiles)
			for _, line := range lines {
				if found := differences(pm2.outcomeOf(line), pmgo.outcomeOf(line), omitted); len(found) > 0 {
					t.Errorf("after %q:\n%s", line, strings.Join(found, "\n"))
				}
			}
		})
	}
}

// Each case ends in a difference that the guide explains.
func TestDeliberatelyUnlikePM2(t *testing.T) {
	t.Parallel()
	pm2, pmgo := contestants(t, peerFiles)
	guide := migrationGuide(t)
	for _, name := range omitted {
		if !strings.Contains(guide, "`"+strings.TrimPrefix(name, "$")+"`") {
			t.Errorf("the guide does not say that %s is left out", name)
		}
	}
	cases := []struct{ lines, key, pm2, pmgo, guide string }{
		{"start crash.sh --no-autorestart", "exit", "0", "1", "An app that fails at boot"},
		{"start apps.config.js --env prodution", "exit", "0", "1", "A misspelt `--env`"},
		{"start job.sh -i 2", "0 exec_mode", "fork_mode", "cluster_mode", "More than one instance of a program that is not Node"},
		{"start one.yml; restart two.yml", "0 $N", "7", "", "Applying a file again"},
		{"start job.sh -i 2 -x; scale job +1; scale job 2", "ids", "1:job 2:job", "0:job 1:job", "`scale` down"},
		{"start one.yml --name other", "ids", "0:one", "0:other", "Flags beside a file"},
		{"start job.sh; restart job --name new", "0 pm_out_log_path", "/home/logs/job-out.log", "/home/logs/new-out.log", "`restart NAME --name NEW`"},
		{"start job.sh; restart job; save; kill; resurrect", "0 restart_time", "0", "1", "Restart counts after `resurrect`"},
		{"start job.sh; stop job nobody", "0 status", "stopped", "online", "One of several targets is unknown"},
	}
	for _, c := range cases[:testenv.Size(4, len(cases))] {
		for who, want := range map[*contestant]string{&pm2: c.pm2, &pmgo: c.pmgo} {
			if got := who.outcomeOf(c.lines)[c.key]; got != want {
				t.Errorf("after %q, %s is %q, want %q", c.lines, c.key, got, want)
			}
			who.do("delete all")
		}
		if !strings.Contains(guide, c.guide) {
			t.Errorf("the guide does not mention %q", c.guide)
		}
	}
}
