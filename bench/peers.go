package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// app is a program to keep running, in the words of an ecosystem file.
type app struct {
	Name      string   `json:"name"`
	Script    string   `json:"script"`
	Args      []string `json:"args"`
	Instances int      `json:"instances,omitempty"`
	Time      bool     `json:"time,omitempty"`
	OutFile   string   `json:"out_file,omitempty"`
	// LogMaxSize is "0" to stop pmgo's rotation, which PM2 lacks.
	LogMaxSize string `json:"log_max_size,omitempty"`
	Agent      *bool  `json:"pmx,omitempty"`
}

// commandLine suits a shell, supervisord and Pebble alike.
func (a app) commandLine() string {
	words := append([]string{a.Script}, a.Args...)
	for i, word := range words {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(words, " ")
}

// peer is a supervisor. Its functions return command lines.
type peer struct {
	name  string
	needs []string
	// configure writes the files for some apps, with their output going to log
	// files, and returns what starts the supervisor and them.
	configure func(s *site, apps []app) []string
	// foreground is set if that command never ends.
	foreground bool
	list       func(s *site, apps []app) []string
	version    func(s *site) []string
}

var peers = []*peer{pmgo, pm2, supervisord, pebble, runit}

var (
	pmgo = &peer{name: "pmgo", configure: configureEcosystem, list: listEcosystem, version: versionEcosystem}
	pm2  = &peer{name: "PM2", configure: configureEcosystem, list: listEcosystem, version: versionEcosystem, needs: []string{"node"}}
)

// verb is a command line of pmgo or PM2.
func (s *site) verb(args ...string) []string {
	program := s.pmgo
	if s.peer.name == "PM2" {
		program = s.pm2
	}
	return append([]string{program}, args...)
}

const ecosystemFile = "ecosystem.json"

func configureEcosystem(s *site, apps []app) []string {
	s.writeJSON(ecosystemFile, map[string]any{"apps": apps})
	return s.verb("start", ecosystemFile)
}

func listEcosystem(s *site, _ []app) []string { return s.verb("list") }
func versionEcosystem(s *site) []string       { return s.verb("--version") }

var supervisord = &peer{
	name:  "supervisord",
	needs: []string{"supervisord", "supervisorctl"},
	configure: func(s *site, apps []app) []string {
		text := `[supervisord]
childlogdir=%(here)s
[unix_http_server]
file=%(here)s/supervisor.sock
[supervisorctl]
serverurl=unix://%(here)s/supervisor.sock
[rpcinterface:supervisor]
supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface
`
		for _, a := range apps {
			text += fmt.Sprintf("[program:%s]\ncommand=%s\nautorestart=true\nstartsecs=0\n", a.Name, a.commandLine())
		}
		return []string{"supervisord", "-c", s.write("supervisord.conf", text)}
	},
	list: func(s *site, _ []app) []string {
		return []string{"supervisorctl", "-c", s.path("supervisord.conf"), "status"}
	},
	version: func(*site) []string { return []string{"supervisord", "--version"} },
}

// pebble has no log files: it keeps the last of each app's output in memory.
var pebble = &peer{
	name:       "Pebble",
	foreground: true,
	configure: func(s *site, apps []app) []string {
		services := map[string]any{}
		for _, a := range apps {
			services[a.Name] = map[string]string{"override": "replace", "command": a.commandLine(), "startup": "enabled", "backoff-delay": "0s"}
		}
		s.writeJSON(filepath.Join("home", "layers", "001-apps.yaml"), map[string]any{"services": services})
		return []string{s.pebble, "run"}
	},
	list:    func(s *site, _ []app) []string { return []string{s.pebble, "services"} },
	version: func(s *site) []string { return []string{s.pebble, "version", "--client"} },
}

var runit = &peer{
	name:       "runit",
	needs:      []string{"runsvdir", "svlogd", "sv"},
	foreground: true,
	configure: func(s *site, apps []app) []string {
		for _, a := range apps {
			s.write(filepath.Join("services", a.Name, "run"), "#!/bin/sh\nexec 2>&1\nexec "+a.commandLine()+"\n")
			logger := app{Script: "svlogd", Args: []string{s.path("logs", a.Name)}}
			if a.Time {
				logger.Args = []string{"-tt", logger.Args[0]}
			}
			s.write(filepath.Join("services", a.Name, "log", "run"), "#!/bin/sh\nexec "+logger.commandLine()+"\n")
			s.write(filepath.Join("logs", a.Name, "config"), "s0\n") // no rotation
		}
		// runsvdir sleeps for a second if its folder has only just changed.
		s.check(os.Chtimes(s.path("services"), time.Time{}, time.Now().Add(-time.Minute)))
		return []string{"runsvdir", s.path("services")}
	},
	list: func(s *site, apps []app) []string {
		argv := []string{"sv", "status"}
		for _, a := range apps {
			argv = append(argv, s.path("services", a.Name))
		}
		return argv
	},
	// runit does not tell its version.
	version: func(*site) []string {
		return []string{"sh", "-c", "dpkg-query -Wf '${Version}' runit 2>/dev/null || true"}
	},
}
