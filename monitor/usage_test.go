package monitor

import (
	"os/exec"
	"testing"
	"time"

	"github.com/pmgo/pmgo/internal/testenv"
)

func TestATreeIsStillOnlyWhileNoneOfItRuns(t *testing.T) {
	cat := exec.Command("cat")
	input, err := cat.StdinPipe()
	if err != nil || cat.Start() != nil {
		t.Fatal("cannot start cat")
	}
	defer func() { _ = cat.Wait() }()
	defer input.Close()

	meter, pids := NewMeter(time.Now()), []int{cat.Process.Pid}
	// It may have forked between the listing of its tree and this first reading.
	if meter.Read(pids, time.Now()); meter.Still() {
		t.Error("one reading is taken for stillness")
	}
	testenv.Eventually(t, "cat sleeps", func() bool { return meter.Read(pids, time.Now()).Memory > 0 && meter.Still() })
	_, _ = input.Write([]byte("wake up\n"))
	testenv.Eventually(t, "cat is seen to have run", func() bool { return !meter.Still() })
}
