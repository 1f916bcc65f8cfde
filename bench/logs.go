package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"syscall"
	"time"
)

// logLine is the nth line that apps/probe.c prints, counted from 1.
func logLine(n int) string {
	return fmt.Sprintf("line %09d GET /api/orders 200 the quick brown fox jumps over the lazy dog.", n)
}

func flood(s *site) {
	a := s.probes(1)[0]
	a.Args = append(a.Args, strconv.Itoa(s.logLines))
	// This is svlogd's name for the file.
	path := s.path("logs", a.Name, "current")
	s.check(os.MkdirAll(s.path("logs", a.Name), 0o755))
	a.Time, a.OutFile, a.LogMaxSize = true, path, "0"
	pids, _ := s.launch(a)
	var file *os.File
	s.await("the log file exists", func() bool { file, _ = os.Open(path); return file != nil })
	defer file.Close()

	began := time.Now()
	s.check(syscall.Kill(pids[0], syscall.SIGUSR1))
	last := []byte(logLine(s.logLines))
	s.await("the last line is in the log", func() bool { return bytes.Contains(lastBytes(file, 256), last) })
	took := time.Since(began)

	s.record(row{table: headline, title: "Timestamped log lines a second", unit: millions, target: overPM2(5)}, float64(s.logLines)/took.Seconds()/1e6)
	title := fmt.Sprintf("Lines damaged or lost, of %s", figure(float64(s.logLines)))
	s.record(row{table: headline, title: title, unit: losses, target: atMost(0)}, float64(damaged(file, s.logLines)))
}

func (s *site) await(what string, holds func() bool) {
	for began := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(began) > s.limit {
			s.Fatalf("cannot wait until %s: %w", what, errTooSlow)
		}
	}
}

func lastBytes(file *os.File, size int64) []byte {
	info, err := file.Stat()
	if err != nil {
		return nil
	}
	text := make([]byte, size)
	n, _ := file.ReadAt(text, max(0, info.Size()-size))
	return text[:n]
}

var timestamp = regexp.MustCompile(`^\d{4}-\d\d-\d\d[T_ ]\d\d:\d\d:\d\d\S*$`)

// damaged counts the lines that a log does not hold once, whole and in order,
// each behind one timestamp.
func damaged(log io.Reader, lines int) int {
	var whole, repeats, previous int
	var goodStamp []byte
	for scanner := bufio.NewScanner(log); scanner.Scan(); {
		stamp, text, _ := bytes.Cut(scanner.Bytes(), []byte(" "))
		_, number, _ := bytes.Cut(text, []byte(" "))
		number, _, _ = bytes.Cut(number, []byte(" "))
		n, _ := strconv.Atoi(string(number))
		switch {
		case string(text) != logLine(n):
		case (goodStamp == nil || !bytes.Equal(stamp, goodStamp)) && !timestamp.Match(stamp):
		case n <= previous:
			repeats++
		default:
			whole, previous, goodStamp = whole+1, n, append(goodStamp[:0], stamp...)
		}
	}
	return lines - whole + repeats
}

func tail(s *site) {
	a := s.probes(1)[0]
	a.OutFile, a.LogMaxSize = s.path("big.log"), "0"
	file, err := os.Create(a.OutFile)
	s.check(err)
	defer file.Close()
	const blockLines = 1000
	block := bytes.Repeat([]byte(logLine(1)+"\n"), blockLines)
	for range s.logBytes / len(block) {
		_, err = file.Write(block)
		s.check(err)
	}
	_, err = file.WriteString(logLine(2) + "\n")
	s.check(err)
	s.launch(a)
	for _, lines := range []int{15, 10000} {
		title := fmt.Sprintf("`logs --lines %d` on a file of %s MB", lines, figure(float64(s.logBytes)/1e6))
		s.again(func() {
			took := s.timeRun(logLine(2), s.verb("logs", a.Name, "--nostream", "--lines", strconv.Itoa(lines))...)
			s.record(row{table: bigLog, title: title, unit: millis, target: overPM2(2)}, ms(took))
		})
	}
}
