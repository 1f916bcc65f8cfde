package logs

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// appendKeys writes what comes before a line in the KeyValue style.
func appendKeys(b []byte, o Origin, stamp string) []byte {
	kind := "out"
	if o.Stderr {
		kind = "error"
	}
	return fmt.Appendf(b, "timestamp=%s app=%s id=%d type=%s message=", stamp, o.Name, o.ID, kind)
}

func keyValueStamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format("2006-01-02-15:04:05-0700")
}

// unwrap turns one JSON record into its message, and tells when it was written.
// Anything else, such as a piece of a very long record, stays as it is.
func unwrap(line Chunk) (message Chunk, stamp string) {
	var record struct {
		Message   *string `json:"message"`
		Timestamp string  `json:"timestamp"`
		Type      string  `json:"type"`
		ID        *int    `json:"process_id"`
	}
	stamp = keyValueStamp(line.Time)
	if json.Unmarshal(line.Text, &record) != nil || record.Message == nil || record.ID == nil {
		return line, stamp
	}
	line.ID, line.Stderr = *record.ID, record.Type == "err"
	line.Text = []byte(strings.TrimSuffix(*record.Message, "\n") + "\n")
	if stamp != "" {
		return line, stamp
	}
	if written, err := time.Parse(isoLayout, record.Timestamp); err == nil {
		return line, keyValueStamp(written.Local())
	}
	// It is in the app's log_date_format, which may have spaces.
	return line, strconv.Quote(record.Timestamp)
}
