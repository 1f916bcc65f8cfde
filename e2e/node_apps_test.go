package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

// mustShowLoops does not wait: the figures are there once a start has returned.
func mustShowLoops(h *Host) {
	h.T.Helper()
	if slices.ContainsFunc(h.List(), func(in Instance) bool { return in.Loop == nil }) {
		h.T.Errorf("start returned before every worker had a loop delay:\n%s", h.MustRun("list").Stdout)
	}
}

// runsWell takes "app" through what a real one meets: a start on every core,
// reloads under traffic, and a stop.
func runsWell(h *Host, load Load, start ...string) {
	h.T.Helper()
	h.MustRun(append([]string{"start", "--name", "app", "-i", "max"}, start...)...)
	mustShowLoops(h)
	load.KeepAlive = true
	kept := StartLoad(h.T, load)
	load.KeepAlive = false
	fresh := StartLoad(h.T, load)
	for range testenv.Size(1, 3) {
		old := h.Pids()
		h.MustRun("reload", "app")
		h.AwaitGone(old...)
	}
	h.T.Logf("%d requests", kept.MustLoseNothing().OK+fresh.MustLoseNothing().OK)
	mustStopByItself(h)
	if !PortIsFree(load.Port) {
		h.T.Error("the port is still in use")
	}
}

func TestNodeExpress(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, `require('express')().get('/', (_, res) => res.json({ pid: process.pid })).listen(process.env.PORT);`)
	h.NeedPackages("express")
	runsWell(h, Load{Port: port}, "app.js")
}

func TestNodeFastify(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, "")
	h.NeedPackages("fastify")
	h.Write("app.mjs", `import Fastify from 'fastify';
const app = Fastify().get('/', async () => ({ pid: process.pid }));
process.once('SIGINT', () => app.close());
await app.listen({ port: Number(process.env.PORT) });`)
	runsWell(h, Load{Port: port}, "app.mjs")
}

// Long polling makes several requests, which must all reach one worker.
func TestNodeSocketIO(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, NodeServer("one")+`
require('socket.io')(server).on('connection', (socket) => socket.on('who', (answer) => answer(process.pid)));`)
	h.NeedPackages("socket.io", "socket.io-client")
	h.Write("apps.yaml", "apps: [{script: app.js, instances: max, balance: source-ip}]")
	h.Write("client.js", `
for (let i = 0; i < 5; i++) {
  const socket = require('socket.io-client')('http://127.0.0.1:' + process.env.PORT, { forceNew: true, reconnectionDelay: 10 });
  socket.on('connect', () => socket.emit('who', (pid) => console.log('client', i, 'has', pid)));
  socket.on('connect_error', (error) => console.error('failed:', error.message));
}`)
	h.MustRun("start", "apps.yaml")
	client := h.Spawn(h.Command("node", "client.js"))
	connected := func() {
		var owner int
		_, err := fmt.Sscanf(MustGet(t, port, "/"), "one %d", &owner)
		h.Check(err)
		for i := range 5 {
			client.Await(fmt.Sprintln("client", i, "has", owner))
		}
	}
	connected()
	if client.Stderr() != "" {
		t.Errorf("a session went astray: %s", client.Stderr())
	}
	load, old := StartLoad(t, Load{Port: port, KeepAlive: true}), h.Pids()
	h.MustRun("reload", "app")
	h.AwaitGone(old...)
	connected()
	load.MustLoseNothing()
	client.Signal(syscall.SIGTERM)
	mustStopByItself(h)
}

// install fetches and builds a heavy app, with the settings of whoever runs the tests.
func install(h *Host, manifest string) {
	h.T.Helper()
	h.Write("package.json", manifest)
	cmd := exec.Command("sh", "-c", "npm install --no-audit --no-fund && npm run build")
	cmd.Dir, cmd.Env = h.Dir, append(os.Environ(), "NEXT_TELEMETRY_DISABLED=1")
	if output, err := cmd.CombinedOutput(); err != nil {
		h.T.Fatalf("cannot build the app: %v\n%s", err, output)
	}
}

func heavyHost(t *testing.T) (h *Host, port int) {
	t.Helper()
	if !testenv.Full() {
		t.Skip("installs a large framework; set PMGO_TEST_FULL=1")
	}
	t.Parallel()
	return nodeHost(t, "")
}

func TestNodeNestJS(t *testing.T) {
	h, port := heavyHost(t)
	h.Write("tsconfig.json", `{"compilerOptions": {"module": "nodenext", "rootDir": "src", "types": ["node"], "outDir": "dist", "sourceMap": true,
  "experimentalDecorators": true, "emitDecoratorMetadata": true, "skipLibCheck": true}, "include": ["src"]}`)
	h.Write("src/main.ts", `import { Controller, Get, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
@Controller() class Home { @Get() pid() { return { pid: process.pid }; } }
@Module({ controllers: [Home] }) class App {}
NestFactory.create(App).then((app) => app.enableShutdownHooks().listen(process.env.PORT!));`)
	install(h, `{"type": "module", "scripts": {"build": "tsc"}, "dependencies": {"@nestjs/common": "12", "@nestjs/core": "12",
  "@nestjs/platform-express": "12", "@types/node": "26", "reflect-metadata": "0.2", "rxjs": "7", "typescript": "7"}}`)
	runsWell(h, Load{Port: port}, "dist/main.js")
}

func TestNodeNextJS(t *testing.T) {
	h, port := heavyHost(t)
	h.Setenv("NEXT_TELEMETRY_DISABLED", "1")
	h.Write("app/layout.js", `export default function Layout({ children }) { return <html><body>{children}</body></html>; }`)
	h.Write("app/page.js", `export const dynamic = 'force-dynamic';
export default function Page() { return <p>{process.pid}</p>; }`)
	install(h, `{"scripts": {"build": "next build", "start": "next start"}, "dependencies": {"next": "16", "react": "19", "react-dom": "19"}}`)
	runsWell(h, Load{Port: port}, "npm", "--", "start")
}
