package e2e

import (
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

func TestAppRunsAsAnotherUser(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	h := NewHost(t)
	h.Write("passwd", "root:x:0:0::/root:/bin/sh\nshop:x:4001:4001::/srv/shop:/bin/sh\n")
	h.Write("group", "root:x:0:\nshop:x:4001:\nmedia:x:4002:shop\nstaff:x:4003:\n")
	port := h.UsePort()
	h.Write("app.js", NodeServer("one")+"console.log(process.getuid(), process.getgid(), process.getgroups().sort().join(), process.env.HOME, process.env.USER);\n")
	h = inNamespace(h, `mount --bind passwd /etc/passwd; mount --bind group /etc/group; echo mounted; exec sleep 900`)

	h.MustRun("start", "app.js", "-i", "2", "--user", "shop", "--gid", "staff", "--merge-logs")
	h.AwaitText(h.Home.Logs()+"/app-out.log", "4001 4003 4001,4002,4003 /srv/shop shop\n")
	load := StartLoad(t, Load{Port: port, KeepAlive: true})
	killDaemon(h)
	h.Info()
	h.Await("app", 2, "report their loops", func(in Instance) bool { return in.Loop != nil })
	h.MustRun("reload", "app")
	load.MustLoseNothing()
	h.MustFail(`user "nemo" does not exist`, "start", "sleep 600", "--user", "nemo")
}
