package e2e

import (
	"flag"
	"log"
	"os"
	"runtime"
	"strconv"
	"testing"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so by default more of them run than there are cores.
	if err := flag.Set("test.parallel", strconv.Itoa(4*runtime.GOMAXPROCS(0))); err != nil {
		log.Fatal(err)
	}
	flag.Parse()
	m.Run()
	os.RemoveAll(buildDir())
}
