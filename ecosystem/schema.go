package ecosystem

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/pmgo/pmgo/app"
)

type object = map[string]any

// Schema returns a JSON Schema of config files, for editors.
func Schema() []byte {
	appSchema := keysSchema("app", appKeys(), ignoredKeys())
	// The pattern covers env_file too, which may be a string.
	appSchema["patternProperties"] = object{"^env_": types("object", "array", "string", "null")}
	oneApp := ref("app")
	apps := object{"anyOf": []object{
		{"type": "array", "items": oneApp},
		oneApp,
		{"type": "object", "additionalProperties": oneApp},
	}}
	schema, _ := json.MarshalIndent(object{ // Plain maps always encode.
		"$schema":     "http://json-schema.org/draft-07/schema#",
		"title":       "pmgo ecosystem file",
		"definitions": object{"app": appSchema, "health_check": keysSchema("health_check", healthKeys(), nil)},
		"anyOf": []object{
			{
				"type":       "object",
				"properties": object{"apps": apps, "pm2": apps, "static": types("array"), "deploy": types("object")},
				"anyOf":      []object{{"required": []string{"apps"}}, {"required": []string{"pm2"}}, {"required": []string{"static"}}},
			},
			{"type": "array", "items": oneApp},
			oneApp,
		},
	}, "", "  ")
	return append(schema, '\n')
}

func keysSchema(definition string, keys []*key, ignored []string) object {
	properties := object{}
	for _, name := range ignored {
		properties[name] = object{"description": "Accepted for PM2's sake, and ignored."}
	}
	for _, k := range keys {
		for _, name := range append([]string{k.name}, k.aliases...) {
			same := ref(definition + "/properties/" + k.name)
			properties[name], properties[camelCase(name)] = same, same
		}
		schema := object{"description": k.doc}
		maps.Copy(schema, k.schema())
		if !k.initial.IsZero() {
			schema["default"] = k.initial.Interface()
		}
		properties[k.name] = schema
	}
	return object{"type": "object", "properties": properties, "additionalProperties": false}
}

// schema gives the types that the key is usually written in.
func (k *key) schema() object {
	switch k.initial.Interface().(type) {
	case bool, *bool:
		return types("boolean", "string")
	case int, *int, app.Signal, app.Instances:
		return types("integer", "string")
	case []int:
		return types("integer", "string", "array")
	case app.Duration, app.Bytes, app.Cron:
		return types("number", "string", "boolean")
	case []string, app.EnvFilter:
		return types("string", "array", "boolean")
	case map[string]string:
		return types("object", "array")
	case *app.HealthCheck:
		return object{"anyOf": []object{types("string"), ref("health_check")}}
	}
	if k.form == "mode" {
		return object{"enum": []string{app.Fork, app.Cluster, app.Fork + "_mode", app.Cluster + "_mode"}}
	}
	return types("string", "number", "boolean")
}

func types(names ...string) object { return object{"type": names} }

func ref(path string) object { return object{"$ref": "#/definitions/" + path} }

func camelCase(name string) string {
	words := strings.Split(name, "_")
	for i := 1; i < len(words); i++ {
		words[i] = strings.ToUpper(words[i][:1]) + words[i][1:]
	}
	return strings.Join(words, "")
}
