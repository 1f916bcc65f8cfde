package daemon

import (
	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/launch"
	"github.com/pmgo/pmgo/internal/watch"
	"github.com/pmgo/pmgo/internal/worker"
	"github.com/pmgo/pmgo/supervisor"
)

// machine is the real supervisor.Host.
type machine struct {
	*worker.Host
	home    home.Dir
	watcher *watch.Watcher
	sampler *sampler
}

func (machine) Resolve(spec *app.Spec) (*launch.Program, error) { return launch.Resolve(spec) }

func (machine) Exists(program *launch.Program) bool { return program.Exists() }

func (m machine) Start(job worker.Job) (supervisor.Process, error) {
	m.sampler.expect(job.Spec)
	return m.Host.Start(job)
}

func (m machine) Adopt(survivor worker.Survivor, job worker.Job) supervisor.Process {
	m.sampler.expect(job.Spec)
	return m.Host.Adopt(survivor, job)
}

func (m machine) Prune(app uint32) { m.Ports.Prune(app) }

func (m machine) Watch(spec *app.Spec, config watch.Config) (stop func()) {
	config.IgnoreFiles = []string{string(m.home), spec.OutFile, spec.ErrorFile, spec.LogFile, spec.PidFile}
	return m.watcher.Add(config)
}
