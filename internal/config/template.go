package config

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"jobd/internal/job"
	"jobd/internal/lazyregexp"
)

// maxTemplateDepth also stops an alias that holds itself.
const maxTemplateDepth = 100

const leftToJobd = "remove it; jobd sets it"

// notInTemplates is the fields that make no sense in a job that recurs, each with its fix.
var notInTemplates = map[string]string{
	"queue":      "put it beside schedule",
	"run_at":     "use delay, which counts from the tick",
	"expires_at": "use expires_in, which counts from the tick",
	"attempts":   "use max_attempts",

	"enqueued_at": leftToJobd, "retry_after": leftToJobd, "last_error": leftToJobd,
	"last_error_at": leftToJobd, "dead_lettered_at": leftToJobd, "jobd": leftToJobd,
}

var jsonNumber = lazyregexp.New(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$`)

// template reads a job that is written in YAML.
func (v value) template(into *job.Job) error {
	fields, err := v.entries()
	if err != nil {
		return err
	}
	for _, f := range fields {
		if fix, refused := notInTemplates[f.name]; refused {
			return f.fail("does not belong in a recurring job", fix)
		}
	}
	text, err := appendMembers(nil, fields, 0)
	if err != nil {
		return err
	}
	j, err := job.Parse(text)
	if err != nil {
		return blame(v, fields, err).fail(err.Error(), "")
	}
	if j.ExpiresIn > 0 && j.ExpiresIn <= j.Delay {
		return v.fail("expires before its delay is over", "raise expires_in or lower delay")
	}
	*into = *j
	return nil
}

// blame finds the field that alone gives the same error as the whole job.
func blame(whole value, fields []entry, cause error) value {
	for i, f := range fields {
		if text, err := appendMembers(nil, fields[i:i+1], 0); err == nil {
			if _, err := job.Parse(text); err != nil && err.Error() == cause.Error() {
				return f.value
			}
		}
	}
	return whole
}

func appendMembers(b []byte, members []entry, depth int) (_ []byte, err error) {
	b = append(b, '{')
	for i, m := range members {
		if i > 0 {
			b = append(b, ',')
		}
		if b, err = m.appendJSON(append(job.AppendString(b, m.name), ':'), depth+1); err != nil {
			return nil, err
		}
	}
	return append(b, '}'), nil
}

// appendJSON works on nodes, since decoding would round numbers and reorder keys.
func (v value) appendJSON(b []byte, depth int) ([]byte, error) {
	if depth > maxTemplateDepth {
		return nil, v.fail("is nested more than 100 deep", "flatten it, or remove the alias that holds itself")
	}
	switch v.node.Kind {
	case yaml.MappingNode:
		members, err := v.entries()
		if err != nil {
			return nil, err
		}
		return appendMembers(b, members, depth)
	case yaml.SequenceNode:
		b = append(b, '[')
		for i, node := range v.node.Content {
			if i > 0 {
				b = append(b, ',')
			}
			item, err := v.child(node)
			if err != nil {
				return nil, err
			}
			if b, err = item.appendJSON(b, depth+1); err != nil {
				return nil, err
			}
		}
		return append(b, ']'), nil
	default:
		return v.appendScalar(b)
	}
}

func (v value) appendScalar(b []byte) ([]byte, error) {
	switch n := v.node; {
	case n.Tag == jsonTag:
		return append(b, n.Value...), nil
	case n.Tag == nullTag:
		return append(b, "null"...), nil
	case n.Tag == "!!bool":
		return append(b, strings.ToLower(n.Value)...), nil
	case n.Style == 0 && jsonNumber().MatchString(n.Value):
		return append(b, n.Value...), nil
	case n.Tag == "!!int" || n.Tag == "!!float":
		return nil, v.reject(n.Value, "could be a number or text", "write it as a JSON number, or put it in quotes")
	}
	text, err := v.expand()
	return job.AppendString(b, text), err
}
