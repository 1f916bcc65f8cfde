package main

// instead says what takes the place of a PM2 command that pmgo leaves out.
func instead(verb string) string {
	switch verb {
	case "install", "uninstall", "module:install", "module:uninstall", "module:update", "module:generate",
		"package", "publish", "autoinstall":
		return "there are no modules; log rotation is built in (log_max_size, log_max_files), and any other module runs as an app with `pmgo start`"
	case "set", "get", "unset", "multiset", "conf", "config":
		return "there are no module settings; put an app's settings and env in an ecosystem file, and run `pmgo apply FILE`"
	case "logrotate":
		return "logs rotate by default (log_max_size, log_max_files); an outside logrotate can call `pmgo reloadLogs`"
	case "deploy", "pull", "forward", "backward":
		return "deliver the code with git, rsync or your CI, then run `pmgo apply FILE` or `pmgo reload NAME`"
	case "link", "unlink", "plus", "register", "login", "logout", "open", "monitor", "unmonitor",
		"install-otel", "uninstall-otel":
		return "there is no hosted service; use `pmgo monit`, `pmgo metrics --listen` for Prometheus, and on_crash for alerts"
	case "report", "slist", "sysinfos":
		return "`pmgo doctor` checks the host, and `pmgo monit` shows its load"
	case "inspect":
		return "open Node's inspector with `pmgo sendSignal SIGUSR1 ID`"
	case "profile:cpu", "profile:mem":
		return "profile an app with Node's own --cpu-prof or --heap-prof in --node-args"
	case "deepUpdate":
		return "install the new binary, then run `pmgo update`"
	case "create", "examples":
		return "`pmgo init` writes an ecosystem file, and `pmgo start --help` has examples"
	}
	return ""
}
