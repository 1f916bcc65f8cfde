package logs

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestLayoutWritesEveryToken(t *testing.T) {
	at := time.Date(2027, time.March, 7, 16, 5, 9, 42e6, time.FixedZone("", -(3*3600+1800)))
	for format, want := range map[string]string{
		"YY YYYY M MM MMM MMMM D DD":  "27 2027 3 03 Mar March 7 07",
		"d dd ddd dddd":               "0 Su Sun Sunday",
		"H HH h hh m mm s ss SSS A a": "16 16 4 04 5 05 9 09 042 PM pm",
		"Z ZZ X x":                    "-03:30 -0330 1804448109 1804448109042",
		"[YYYY at] HH, 2006 é [":      "YYYY at 16, 2006 é [",
		timeFormat:                    "2027-03-07T16:05:09",
	} {
		equal(t, string(ParseLayout(format).Append(nil, at)), want)
	}
}

func TestDatedNeedsAWholeDate(t *testing.T) {
	for format, want := range map[Format]bool{
		{}: false, {JSON: true}: true, {Date: timeFormat}: true, {Date: "x"}: true, {Date: "YYYYMMDD"}: true,
		{Date: "HH:mm:ss"}: false, {Date: "HH:mm", JSON: true}: false, {Date: "MM-DD HH:mm"}: false, {Date: "YYYY HH:mm"}: false, {Date: "YYYY-MM-DD hh:mm"}: false,
	} {
		if format.Dated() != want {
			t.Errorf("%+v: want %v", format, want)
		}
	}
}

func TestAStampReadsBackAsTheEndOfItsSpan(t *testing.T) {
	type clock struct {
		fields []string
		span   time.Duration
	}
	clocks := []clock{
		{[]string{"HH"}, time.Hour}, {[]string{"H", "m"}, time.Minute}, {[]string{"h", "mm", "A"}, time.Minute},
		{[]string{"hh", "mm", "s", "a"}, time.Second}, {[]string{"HH", "mm", "ss", "SSS"}, time.Millisecond},
	}
	rapid.Check(t, func(t *rapid.T) {
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
		c := rapid.SampledFrom(clocks).Draw(t, "clock")
		fields := append([]string{pick("YY", "YYYY"), pick("M", "MM", "MMM", "MMMM"), pick("D", "DD"), pick("d", "dd", "ddd", "dddd"), pick("Z", "ZZ")}, c.fields...)
		f := Format{JSON: rapid.Bool().Draw(t, "json")}
		for _, field := range rapid.Permutation(fields).Draw(t, "order") {
			f.Date += field + pick(" ", "-", "/", ":", ", ", "[ at ]", "·", `"`, `\`)
		}
		zone := time.FixedZone("", 3600*rapid.IntRange(-11, 12).Draw(t, "zone"))
		at := time.UnixMilli(rapid.Int64Range(1e12, 3e12).Draw(t, "time")).In(zone)

		var fr frame
		fr.set(f.JSON, ParseLayout(f.Date), Origin{Name: "a"}, at)
		line, _ := fr.append(nil, []byte(pick("12 text", "", stampKey+"1")+"\n"), 0)
		got, ok := f.stampReader()(line)
		if want := at.Truncate(c.span).Add(c.span - 1); !ok || !got.Equal(want) {
			t.Fatalf("%q in %q reads as %v, %v; want %v", line, f.Date, got, ok, want)
		}
	})
}

func TestAnyFormatAndTextMakeOneValidRecord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := Format{Date: rapid.StringMatching(`[YMDdHhmsSAaZXx\[\]"\\ é\n-]{0,300}`).Draw(t, "format"), JSON: true}
		text := strings.ReplaceAll(string(rapid.SliceOf(rapid.Byte()).Draw(t, "text")), "\n", "") + "\n"
		var fr frame
		fr.set(true, ParseLayout(f.Date), Origin{Name: text}, time.Unix(1e9, 0))
		line, _ := fr.append(nil, []byte(text), 0)
		var record struct{ Message string }
		if err := json.Unmarshal(line, &record); err != nil || countLines(line) != 1 || utf8.ValidString(text) && record.Message != text {
			t.Fatalf("%q: %v", line, err)
		}
		f.stampReader()([]byte(stampKey + text))
	})
}
