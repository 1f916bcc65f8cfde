package ecosystem

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// appNodes finds the apps in any of PM2's shapes: under apps or pm2, as a bare
// list, or as one bare app.
func (r *fileReader) appNodes() ([]*node, error) {
	sections := []string{"apps", "pm2", "static", "deploy"}
	var nodes []*node
	if r.root.kind != mapKind || r.runs(r.root) && r.root.get("apps").off() {
		for _, n := range r.root.list() {
			app := *n
			app.fields = slices.DeleteFunc(slices.Clone(n.fields), func(f field) bool { return f.name == "deploy" || aside(f) })
			nodes = append(nodes, &app)
		}
	} else {
		for _, f := range r.root.fields {
			switch _, isKey := r.index.find(f.name); {
			case normal(f.name) == "apps" || f.name == "pm2":
				nodes = append(nodes, r.named(f.value)...)
			case f.name == "static":
				nodes = append(nodes, staticSites(f)...)
			case f.name == "deploy" || aside(f):
			case isKey:
				r.warn(f.line, "%s has no effect outside an app; move it into one", f.name)
			case r.warnings < maxComplaints:
				r.warn(f.line, "unknown key %.80q has no effect%s", f.name, didYouMean(f.name, append(sections, "script")))
			}
		}
	}
	// JavaScript leaves a false behind for "isProduction && {…}".
	nodes = slices.DeleteFunc(nodes, (*node).off)
	if i := slices.IndexFunc(nodes, func(n *node) bool { return n.kind != mapKind }); i >= 0 {
		return nil, fmt.Errorf("app number %d is not a map of keys; write it like { script: \"app.js\" }", i+1)
	}
	switch {
	case len(nodes) == 0:
		return nil, errors.New("it has no apps; list them under apps, each with a script")
	case len(nodes) > maxApps:
		return nil, fmt.Errorf("its %d apps are over the limit of 10,000", len(nodes))
	}
	return nodes, nil
}

// aside reports whether a key is there for an editor, a reader or an alias.
func aside(f field) bool {
	return f.name == "$schema" || strings.HasPrefix(f.name, "x-") || strings.HasPrefix(f.name, "//") ||
		f.anchor && f.value.kind == mapKind && !strings.HasPrefix(f.name, "env")
}

// runs reports whether a map is an app.
func (r *fileReader) runs(n *node) bool {
	return slices.ContainsFunc(n.fields, func(f field) bool {
		k, _ := r.index.find(f.name)
		return k != nil && k.name == "script" && f.value.scalar()
	})
}

// named reads the value of apps: a list, one app, or a map of names to apps.
func (r *fileReader) named(n *node) []*node {
	if n.kind != mapKind || slices.ContainsFunc(n.fields, func(f field) bool { return !r.runs(f.value) }) {
		return n.list()
	}
	var nodes []*node
	for _, f := range n.fields {
		app := *f.value
		if app.get("name").off() {
			app.fields = append([]field{{name: "name", value: textNode(f.name), line: f.line}}, app.fields...)
		}
		nodes = append(nodes, &app)
	}
	return nodes
}

// staticSites rewrites the static section as apps that run "serve".
func staticSites(section field) []*node {
	var nodes []*node
	for _, site := range section.value.list() {
		if site.kind != mapKind {
			nodes = append(nodes, site)
			continue
		}
		port, auth := cmp.Or(site.get("port").text, "8080"), site.get("basic_auth")
		env := &node{kind: mapKind}
		set := func(name string, value *node) {
			if !value.off() {
				env.fields = append(env.fields, field{name: "PM2_SERVE_" + name, value: value})
			}
		}
		set("PORT", textNode(port))
		set("PATH", site.get("path"))
		set("HOST", site.get("host"))
		set("SPA", site.get("spa"))
		if !auth.off() {
			set("BASIC_AUTH", textNode("true"))
			set("BASIC_AUTH_USERNAME", auth.get("username"))
			set("BASIC_AUTH_PASSWORD", auth.get("password"))
		}
		nodes = append(nodes, &node{kind: mapKind, fields: []field{
			{name: "name", value: textNode(cmp.Or(site.get("name").text, "static-page-server-"+port)), line: section.line},
			{name: "script", value: textNode("serve")},
			{name: "env", value: env},
		}})
	}
	return nodes
}
