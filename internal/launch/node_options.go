package launch

import (
	"slices"
	"strings"
)

// nodeValueOptions are those whose value may be the next argument. Those of
// Node's test and benchmark runners and its builders are left out.
const nodeValueOptions = `-C -r --allow-fs-read --allow-fs-write --conditions --cpu-prof-dir
--cpu-prof-interval --cpu-prof-name --debug-port --diagnostic-dir --disable-proto --disable-warning
--dns-result-order --env-file --env-file-if-exists --experimental-loader --experimental-package-map
--heap-prof-dir --heap-prof-interval --heap-prof-name --heapsnapshot-near-heap-limit --heapsnapshot-signal
--icu-data-dir --import --input-type --inspect-port --inspect-publish-uid --loader --localstorage-file
--max-http-header-size --max-old-space-size-percentage --network-family-autoselection-attempt-timeout
--openssl-config --process-timeout --redirect-warnings --report-dir --report-directory --report-filename
--report-signal --require --secure-heap --secure-heap-min --snapshot-blob --title --tls-cipher-list
--tls-keylog --trace-event-categories --trace-event-file-pattern --trace-require-module
--unhandled-rejections --use-largepages --v8-pool-size --vfs-load --watch-kill-signal --watch-path`

// scriptIndex finds the script among node's arguments, or returns their count.
func scriptIndex(args []string) int {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case slices.Contains([]string{"-e", "--eval", "-p", "--print", "--run", "-"}, arg):
			return len(args)
		case !strings.HasPrefix(arg, "-"):
			return i
		case slices.Contains(strings.Fields(nodeValueOptions), strings.ReplaceAll(arg, "_", "-")):
			i++
		}
	}
	return len(args)
}

// nodeLaunches reports whether these options make node run the app as its child.
func nodeLaunches(options []string) bool {
	return slices.ContainsFunc(options, func(option string) bool {
		name, _, _ := strings.Cut(option, "=")
		return name == "--watch" || name == "--watch-path" || name == "--run" || name == "--test"
	})
}
