package main

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"time"
)

// command is a program under way.
type command struct {
	site         *site
	cmd          *exec.Cmd
	log          string
	began, ended time.Time
	done         chan struct{}
	err          error
}

// spawn sends the output to a file, as a pipe would time its reader too.
func (s *site) spawn(argv ...string) *command {
	out, err := os.CreateTemp(s.dir, "output-")
	s.check(err)
	defer out.Close()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = out, out
	c := s.begin(cmd)
	c.log = out.Name()
	return c
}

func (s *site) begin(cmd *exec.Cmd) *command {
	c := &command{site: s, cmd: cmd, done: make(chan struct{})}
	cmd.Dir = s.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "TERM=xterm", "HOME=" + s.dir, s.homeSetting(),
		"PM2_HOME=" + string(s.home()), "PEBBLE=" + string(s.home()),
		// These spare PM2 its banner, and a search for updates that could only fail.
		"PM2_DISABLE_VERSION_CHECK=true", "PM2_DISCRETE_MODE=true",
	}
	c.began = time.Now()
	s.check(c.cmd.Start())
	go func() {
		c.err = c.cmd.Wait()
		c.ended = time.Now()
		close(c.done)
	}()
	return c
}

// wait returns how long the command took, and fails unless it succeeded.
func (c *command) wait() time.Duration {
	select {
	case <-c.done:
	case <-time.After(time.Until(c.began.Add(c.site.limit))):
		c.site.Fatalf("cannot wait for %s: %w", c.cmd, errTooSlow)
	}
	if c.err != nil {
		text := c.output()
		c.site.Fatalf("%s: %w\n%s", c.cmd, c.err, text[max(0, len(text)-1000):])
	}
	return c.ended.Sub(c.began)
}

// output is for a command that has ended, and can be read once.
func (c *command) output() string {
	text, err := os.ReadFile(c.log)
	c.site.check(errors.Join(err, os.Remove(c.log)))
	return string(text)
}

func (s *site) run(argv ...string) (output string) {
	c := s.spawn(argv...)
	c.wait()
	return c.output()
}

// timeRun times a whole command, which must print the text.
func (s *site) timeRun(prints string, argv ...string) time.Duration {
	c := s.spawn(argv...)
	took := c.wait()
	if text := c.output(); !strings.Contains(text, prints) {
		s.Fatalf("%s did not print %q:\n%.1000s", c.cmd, prints, text)
	}
	return took
}
