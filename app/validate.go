package app

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// maxName leaves room in a file name for "-error-ID.log" and rotation.
	maxName = 200
	// maxText is what Linux allows one argument or variable.
	maxText = 128<<10 - 1
)

// KeyError is a bad value of one key.
type KeyError struct {
	App string
	Key string
	Err error
}

func (e *KeyError) Error() string {
	return fmt.Sprintf("cannot use %s of app %.80q: %v", e.Key, e.App, e.Err)
}

func (e *KeyError) Unwrap() error { return e.Err }

// Validate returns a *KeyError for the first value that cannot work. It does
// not look at the app's files, which may come and go.
func (s *Spec) Validate() error {
	_, badCount := ParseInstances(string(s.Instances))
	for _, result := range []struct {
		key string
		err error
	}{
		{"script", cmp.Or(need(strings.TrimSpace(s.Script) != "", "it is missing; say what to run"), checkText(s.Script))},
		{"name", checkName(s.Name)},
		{"namespace", checkName(s.Namespace)},
		{"cwd", cmp.Or(need(s.Cwd != "", "it is missing; give an absolute path"), checkPaths(s.Cwd))},
		{"args", checkText(s.Args...)},
		{"exec_interpreter", checkText(s.Interpreter)},
		{"node_args", checkText(s.InterpreterArgs...)},
		{"user", checkText(s.User)},
		{"gid", checkText(s.Group)},
		{"instances", badCount},
		{"exec_mode", checkChoice(s.ExecMode, Fork, Cluster)},
		{"listen", checkListen(s.Listen)},
		{"share", checkChoice(s.Share, "bind")},
		{"balance", checkChoice(s.Balance, "source-ip")},
		{"shell_env", checkText(s.ShellEnv...)},
		{"env_file", checkPaths(s.EnvFile...)},
		{"env", checkEnv(s.Env)},
		{"instance_var", checkVariable(s.InstanceVar)},
		{"increment_var", s.checkIncrement()},
		{"depends_on", need(!slices.Contains(s.DependsOn, s.Name), "the app depends on itself; remove its name")},
		{"listen_timeout", need(s.ListenTimeout > 0, "it must be above zero")},
		{"health_check", s.HealthCheck.check()},
		{"stop_exit_codes", checkExitCodes(s.StopExitCodes)},
		{"max_restarts", need(s.MaxRestarts == nil || *s.MaxRestarts >= 0, "it is negative; leave it out to never give up")},
		{"max_memory_restart", checkSize(s.MaxMemoryRestart, 1<<20)},
		{"cron_restart", s.CronRestart.check()},
		{"on_crash", checkText(s.OnCrash)},
		{"watch", checkText(s.Watch...)},
		{"ignore_watch", checkText(s.IgnoreWatch...)},
		{"out_file", checkPaths(s.OutFile)},
		{"error_file", checkPaths(s.ErrorFile)},
		{"log_file", checkLogFile(s.LogFile)},
		{"pid_file", checkPaths(s.PidFile)},
		{"log_date_format", checkText(s.LogDateFormat)},
		{"log_type", checkChoice(s.LogType, "json")},
		{"log_max_size", checkSize(s.LogMaxSize, 1<<10)},
		{"log_max_files", need(s.LogMaxFiles >= 0, "it is negative")},
	} {
		if result.err != nil {
			return &KeyError{App: s.Name, Key: result.key, Err: result.err}
		}
	}
	return nil
}

func need(ok bool, otherwise string) error {
	if ok {
		return nil
	}
	return errors.New(otherwise)
}

// checkName lets a slash through for npm's @scope/name, but nothing that reads
// as a path or as another kind of target.
func checkName(name string) error {
	parts := strings.Split(name, "/")
	switch {
	case strings.TrimSpace(name) == "":
		return errors.New("it is empty")
	case len(name) > maxName:
		return fmt.Errorf("it is longer than %d bytes; shorten it", maxName)
	case strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("it has a control character; remove that")
	case slices.Contains(parts, "") || slices.Contains(parts, ".") || slices.Contains(parts, ".."):
		return fmt.Errorf("%q reads as a path; choose a plain name such as api", name)
	case name == "all":
		return errors.New(`"all" is the target for every app; choose another name`)
	}
	return checkText(name)
}

// checkText refuses what exec or JSON could not carry. It never quotes the
// text, which may be a secret.
func checkText(texts ...string) error {
	for _, text := range texts {
		switch {
		case len(text) > maxText:
			return errors.New("it is longer than the 128 KB that Linux passes to a program; put it in a file")
		case strings.IndexByte(text, 0) >= 0:
			return errors.New("it has a NUL byte; remove that")
		case !utf8.ValidString(text):
			return errors.New("it is not UTF-8 text")
		}
	}
	return nil
}

func checkPaths(paths ...string) error {
	for _, path := range paths {
		if path != "" && !filepath.IsAbs(path) {
			return fmt.Errorf("%q is not an absolute path", path)
		}
	}
	return checkText(paths...)
}

func checkLogFile(path string) error {
	if path == "true" {
		return nil
	}
	return checkPaths(path)
}

func checkChoice(value string, choices ...string) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%.80q is unknown; write %s, or leave the key out", value, strings.Join(choices, " or "))
}

func checkExitCodes(codes []int) error {
	for _, code := range codes {
		if code < 0 || code > 255 {
			return fmt.Errorf("%d is not an exit code; they run from 0 to 255", code)
		}
	}
	return nil
}

// checkSize catches a forgotten unit, which would restart or rotate without end.
func checkSize(size, least Bytes) error {
	if size == 0 || size >= least {
		return nil
	}
	return fmt.Errorf("%d bytes is below the least of %s; add a unit, as in 500M", size, least)
}
