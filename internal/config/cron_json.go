package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"jobd/internal/cron"
)

// maxTiming bounds a schedule and its zone, which every list of schedules reads.
const maxTiming = 500

// ParseSchedule reads the settings of a schedule that is set at run time. They are those of a
// cron entry as a JSON object, with no handler and no variables. Its error is an *Error.
func ParseSchedule(name string, settings []byte) (*cron.Entry, error) {
	root := value{source: &source{}}
	if err := cron.CheckName(name); err != nil {
		return nil, root.fail(err.Error(), "")
	}
	if len(settings) > cron.MaxSettings {
		return nil, root.fail(fmt.Sprintf("the settings are larger than %d KiB", cron.MaxSettings>>10), "store the data elsewhere and pass its address")
	}
	whole := root
	whole.path = "the schedule"
	var err error
	if root.node, err = whole.jsonObject(settings); err != nil {
		return nil, err
	}
	members, err := root.entries()
	if err != nil {
		return nil, err
	}
	var given []entry
	for _, e := range members {
		if e.node.Value == "null" {
			continue
		}
		if e.node, err = e.jsonSetting(); err != nil {
			return nil, err
		}
		given = append(given, e)
	}
	whole.path = name
	read, err := readCronEntry(entry{name, whole}, given, "")
	if err == nil && len(read.Timing()) > maxTiming {
		return nil, root.fail(fmt.Sprintf("schedule and timezone are longer than %d characters", maxTiming), "use ranges and steps in place of lists")
	}
	return read, err
}

// jsonSetting turns a setting's JSON into the node that a file would have for it.
func (e entry) jsonSetting() (*yaml.Node, error) {
	if _, ok := queueSettings[e.name]; ok {
		return nil, e.fail("is a setting of a queue, which a schedule that is set at run time cannot have",
			"put it in the configuration file, and give the schedule only schedule, timezone, queue, overlap and job")
	}
	if _, ok := cronSettings[e.name]; !ok {
		return nil, e.fail("unknown setting", suggest(e.name, cronSettings.names()))
	}
	if e.name == "job" {
		return e.jsonObject([]byte(e.node.Value))
	}
	node := &yaml.Node{Kind: yaml.ScalarNode}
	if json.Unmarshal([]byte(e.node.Value), &node.Value) != nil {
		return nil, e.reject(e.node.Value, "is not a string", "put it in double quotes")
	}
	return node, nil
}

// jsonObject is a mapping whose values stay the JSON that they are, so that a payload keeps its bytes.
func (v value) jsonObject(text []byte) (*yaml.Node, error) {
	invalid := func(cause error) error {
		return v.fail("is not valid JSON ("+cause.Error()+")", "check its quotes, commas and braces")
	}
	if !utf8.Valid(text) {
		return nil, v.fail("is not UTF-8", "send it as UTF-8")
	}
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return nil, invalid(err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return nil, v.fail("is not a JSON object", `write it as {"name": value}`)
	}
	mapping, seen := &yaml.Node{Kind: yaml.MappingNode}, map[string]bool{}
	for decoder.More() {
		token, _ := decoder.Token() // The text is valid, so this is a name.
		name, _ := token.(string)
		var member json.RawMessage
		if err := decoder.Decode(&member); err != nil {
			return nil, invalid(err)
		}
		if seen[name] {
			return nil, v.fail(fmt.Sprintf("has %.80q twice", name), "keep one of the two")
		}
		seen[name] = true
		mapping.Content = append(mapping.Content,
			&yaml.Node{Kind: yaml.ScalarNode, Value: name}, &yaml.Node{Kind: yaml.ScalarNode, Tag: jsonTag, Value: string(member)})
	}
	return mapping, nil
}
