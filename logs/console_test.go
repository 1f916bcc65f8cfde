package logs

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pmgo/pmgo/internal/testenv"
)

func TestConsoleStyles(t *testing.T) {
	at := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	const record = `{"message":%q,"timestamp":"2027-01-02T03:04:05.000Z","type":%q,"process_id":%d,"app_name":%q}` + "\n"
	const pairs = "timestamp=2027-01-02-03:04:05+0000 app=%[4]s id=%[3]d type=%[2]s message=%[1]s\n"
	each := func(format, stderr string) string {
		return fmt.Sprintf(format, "one", "out", 0, "a") + fmt.Sprintf(format, "tw", "out", 0, "a") + fmt.Sprintf(format, "bad", stderr, 12, "b") + fmt.Sprintf(format, "o", "out", 0, "a")
	}
	for style, want := range map[Style]string{
		Plain:    "one\ntwo\n--bad\n",
		Labelled: "0|a        | one\n0|a        | tw\n12|b       | bad\n0|a        | o\n--",
		JSON:     each(record, "err") + "--",
		KeyValue: each(pairs, "error") + "--",
	} {
		var stdout, stderr strings.Builder
		console := NewConsole(&stdout, &stderr, style)
		testenv.Check(t, console.Print(Chunk{Origin: Origin{0, "a", false}, Time: at, Text: []byte("one\ntw")}))
		testenv.Check(t, console.Print(Chunk{Origin: Origin{12, "b", true}, Time: at, Text: []byte("bad\n")}))
		testenv.Check(t, console.Print(Chunk{Origin: Origin{0, "a", false}, Time: at, Text: []byte("o\n")}))
		equal(t, stdout.String()+"--"+stderr.String(), want)
	}
}

func TestKeyValueOpensRecords(t *testing.T) {
	at := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	var past frame
	past.set(true, nil, Origin{3, "a", true}, at)
	text, _ := past.append(nil, []byte("say \"hi\"\n"), 0)
	past.set(true, ParseLayout("HH mm"), Origin{4, "a", false}, at)
	text, _ = past.append(text, []byte("\n"), 0)
	var out strings.Builder
	console := NewConsole(&out, &out, KeyValue)
	for _, text := range []string{string(text) + "{}\n" + `{"message":"lo`, "ng\"}\n"} {
		testenv.Check(t, console.Print(Chunk{ID: -1, Name: "a", Text: []byte(text), Records: true}))
	}
	equal(t, out.String(), "timestamp="+at.Local().Format("2006-01-02-15:04:05-0700")+` app=a id=3 type=error message=say "hi"
timestamp="03 04" app=a id=4 type=out message=
timestamp= app=a id=-1 type=out message={}
timestamp= app=a id=-1 type=out message={"message":"long"}
`)
}
