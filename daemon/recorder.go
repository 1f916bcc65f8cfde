package daemon

import (
	"strings"

	"github.com/pmgo/pmgo/internal/store"
	pb "github.com/pmgo/pmgo/proto"
	"github.com/pmgo/pmgo/supervisor"
)

// recorder is the real supervisor.Store.
type recorder struct{ *store.Store }

func (r recorder) Save(id uint32, record *supervisor.Record) {
	if record == nil {
		r.Put(id, nil)
	} else {
		r.Put(id, record)
	}
}

func (r recorder) Note(e supervisor.Event) {
	r.Append(&pb.Event{
		Time: e.Time.UnixMilli(), App: e.App, Id: int32(e.ID), Pid: int32(e.Pid),
		Kind: string(e.Kind), Reason: string(e.Reason), Text: text(e.Text), Exit: exitOf(e.Exit), Output: e.Output,
	})
}

func parseRecords(apps [][]byte) (records []*supervisor.Record, err error) {
	records = make([]*supervisor.Record, len(apps))
	for i, data := range apps {
		if records[i], err = supervisor.ParseRecord(data); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// text makes words from a file or an app fit a protobuf string.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
