package exporter

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"

	pb "github.com/pmgo/pmgo/proto"
)

// family is one metric. Its samples function adds what an instance has of it.
type family struct {
	name, kind, help string
	samples          func(in *pb.Instance, add adder)
}

// adder takes a value, and further labels as name, value, name, value.
type adder func(value float64, labels ...string)

func families() []family {
	return []family{
		{"pmgo_instance_state", "gauge", "1 for the state that the instance is in, 0 for the others.", func(in *pb.Instance, add adder) {
			for _, state := range [...]string{"launching", "online", "stopping", "stopped", "waiting restart", "errored"} {
				add(oneIf(in.Status == state), "state", state)
			}
		}},
		{"pmgo_instance_healthy", "gauge", "1 while the health check passes, 0 while it fails.", func(in *pb.Instance, add adder) {
			if in.Health != "" {
				add(oneIf(in.Health == "passing"))
			}
		}},
		{"pmgo_restarts_total", "counter", "Restarts since the app was added or reset.", func(in *pb.Instance, add adder) {
			add(float64(in.Restarts))
		}},
		{"pmgo_unstable_restarts", "gauge", "Runs in a row that ended before min_uptime.", func(in *pb.Instance, add adder) {
			add(float64(in.UnstableRestarts))
		}},
		{"pmgo_dropped_log_lines_total", "counter", "Log lines that could not be written.", func(in *pb.Instance, add adder) {
			add(float64(in.DroppedLogLines))
		}},
		{"pmgo_start_time_seconds", "gauge", "When the process started, in Unix time.", running(func(in *pb.Instance, add adder) {
			add(float64(in.StartedAt) / 1000)
		})},
		{"pmgo_cpu_usage_ratio", "gauge", "CPU use of the process tree, where 1 is one core.", running(func(in *pb.Instance, add adder) {
			add(in.CpuPercent / 100)
		})},
		{"pmgo_memory_bytes", "gauge", "Resident memory of the process tree.", running(func(in *pb.Instance, add adder) {
			add(float64(in.MemoryBytes))
		})},
		{"pmgo_heap_bytes", "gauge", "Heap in use, as the app reports it.", reporting(func(in *pb.Instance, add adder) {
			add(float64(in.HeapBytes))
		})},
		{"pmgo_connections", "gauge", "Open connections, as the app reports them.", reporting(func(in *pb.Instance, add adder) {
			add(float64(in.Connections))
		})},
		{"pmgo_loop_delay_seconds", "summary", "Event loop delay over about the last 10 seconds.", reporting(func(in *pb.Instance, add adder) {
			add(in.Loop.P50Ms/1000, "quantile", "0.5")
			add(in.Loop.P99Ms/1000, "quantile", "0.99")
			add(in.Loop.MaxMs/1000, "quantile", "1")
		})},
		{"pmgo_loop_blocked_seconds", "gauge", "How long the event loop has been stuck, or 0 while it turns.", reporting(func(in *pb.Instance, add adder) {
			add(in.Loop.BlockedMs / 1000)
		})},
		{"pmgo_loop_utilization_ratio", "gauge", "Share of the time in which the event loop was busy.", reporting(func(in *pb.Instance, add adder) {
			add(in.Loop.Utilization)
		})},
		{"pmgo_custom_metric", "gauge", "A number or boolean that the app reports.", func(in *pb.Instance, add adder) {
			for _, metric := range in.Metrics {
				// @pm2/io sends many of its numbers as strings.
				if value, err := strconv.ParseFloat(strings.Trim(metric.Value, `"`), 64); err == nil {
					add(value, "metric", metric.Name, "unit", metric.Unit)
				} else if value, err := strconv.ParseBool(metric.Value); err == nil {
					add(oneIf(value), "metric", metric.Name, "unit", metric.Unit)
				}
			}
		}},
	}
}

func running(samples func(*pb.Instance, adder)) func(*pb.Instance, adder) {
	return func(in *pb.Instance, add adder) {
		if in.Pid != 0 {
			samples(in, add)
		}
	}
}

func reporting(samples func(*pb.Instance, adder)) func(*pb.Instance, adder) {
	return func(in *pb.Instance, add adder) {
		if in.Loop != nil {
			samples(in, add)
		}
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// Write prints a snapshot in Prometheus's text format. Nil means no daemon.
func Write(w io.Writer, snapshot *pb.Snapshot) error {
	out := bufio.NewWriterSize(w, 32<<10)
	header := func(name, kind, help string) {
		fmt.Fprintf(out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
	}
	header("pmgo_up", "gauge", "1 while the daemon runs.")
	fmt.Fprintln(out, "pmgo_up", oneIf(snapshot != nil))

	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	instances := snapshot.GetInstances()
	identity := make([]string, len(instances))
	for i, in := range instances {
		// Prometheus keeps "instance" for itself, and Kubernetes takes "namespace".
		identity[i] = fmt.Sprintf(`{app="%s",app_namespace="%s",id="%d"`, escape(in.Name), escape(in.Namespace), in.Id)
	}
	var line []byte
	for _, f := range families() {
		begun := false
		for i, in := range instances {
			f.samples(in, func(value float64, labels ...string) {
				if !begun {
					header(f.name, f.kind, f.help)
					begun = true
				}
				line = append(append(line[:0], f.name...), identity[i]...)
				for ; len(labels) > 0; labels = labels[2:] {
					line = append(line, ","+labels[0]+`="`+escape(labels[1])+`"`...)
				}
				line = strconv.AppendFloat(append(line, "} "...), value, 'f', -1, 64)
				_, _ = out.Write(append(line, '\n')) // Flush reports it
			})
		}
	}
	return out.Flush()
}
