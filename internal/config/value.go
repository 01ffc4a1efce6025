package config

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"jobd/internal/lazyregexp"
)

const (
	nullTag  = "!!null"
	mergeTag = "!!merge"
	// jsonTag marks a scalar that is the text of any JSON value. No file can have one.
	jsonTag = "!json"

	// Aliases let a small file stand for an enormous one, or an endless one.
	maxExpandedSize = 16 * maxFileSize
	nodeCost        = 16
	maxMergeDepth   = 32
)

// source is what the values of one Load share.
type source struct {
	absences
	env             map[string]string
	hidden          map[string]bool // variables that secret settings use
	dir             string
	skipHandlers    bool
	tls             *value // for an error that only shows once everything is read
	tokens          *value // likewise
	pools           map[string]namedPool
	cronQueues      []cronQueue // they wait until the file's other queues are known
	redis           *value      // the URL
	urlPasswordFile string      // where the URL's password was read
	password        *givenPassword
	warn            func(error)
	expanded        int // bytes visited so far, through aliases too
}

// value is a YAML node with what an error needs to point at it. A flag or a variable
// is a scalar with no file.
type value struct {
	*source
	node   *yaml.Node
	file   string
	line   int
	path   string
	secret bool // errors must not quote it or anything under it
	// standIn is set where a secret may be, and holds for anything under it too.
	standIn standIn
}

// entry is one name and value of a mapping.
type entry struct {
	name string
	value
}

// tolerate passes a mistake to Options.Warn, if there is one, in place of returning it.
func (s *source) tolerate(err error) error {
	if err == nil || s.warn == nil {
		return err
	}
	s.warn(err)
	return nil
}

// fail reports a mistake without quoting the value.
func (v value) fail(problem, fix string) *Error {
	return &Error{File: v.file, Line: v.line, Setting: v.path, Problem: problem, Fix: fix}
}

// reject reports that text, which the value stands for, is wrong.
func (v value) reject(text, problem, fix string) *Error {
	e := v.fail(problem, fix)
	switch {
	case text == "":
		e.Problem = "has no value"
	case !v.secret:
		e.Value = text
	}
	return e
}

// child returns a node under v, with an alias replaced by what it names.
func (v value) child(node *yaml.Node) (value, error) {
	v.line = node.Line
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	v.node = node
	if v.expanded += nodeCost + len(node.Value); v.expanded > maxExpandedSize {
		return v, v.fail("the file's aliases expand to more than 16 MiB", "use fewer aliases inside other anchors")
	}
	if node.Style&yaml.TaggedStyle != 0 && node.Tag != "!!str" {
		return v, v.fail(`a value starts with "!", which YAML reads as a tag`, "put the value in quotes")
	}
	return v, nil
}

// entries lists a mapping in the file's order, followed by what its merge key adds.
func (v value) entries() ([]entry, error) { return v.entriesAt(0) }

func (v value) entriesAt(depth int) ([]entry, error) {
	if v.node.Tag == nullTag {
		return nil, nil
	}
	if v.node.Kind != yaml.MappingNode {
		return nil, v.fail("expected names with values", `write each as "name: value", with a space after the colon and no "-" in front`)
	}
	var own, merged []entry
	lines := map[string]int{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key, err := v.child(pair[0])
		if err != nil {
			return nil, err
		}
		if key.node.Kind != yaml.ScalarNode {
			return nil, key.fail("expected a name before the colon", "quote a name that starts with [ or {")
		}
		name := key.node.Value
		key.path = strings.TrimPrefix(v.path+"."+shownName(name), ".")
		if first, repeated := lines[name]; repeated {
			return nil, key.fail(fmt.Sprintf("is already set on line %d", first), "keep one of the two")
		}
		lines[name] = key.line

		item, err := key.child(pair[1])
		if err != nil {
			return nil, err
		}
		item.line = key.line
		if key.node.Tag != mergeTag {
			own = append(own, entry{name, item})
			continue
		}
		item.path = v.path
		if merged, err = item.merge(depth + 1); err != nil {
			return nil, err
		}
	}
	for _, e := range merged {
		if _, set := lines[e.name]; !set {
			lines[e.name] = e.line
			own = append(own, e)
		}
	}
	return own, nil
}

// merge lists the entries behind a "<<", the strongest first.
func (v value) merge(depth int) ([]entry, error) {
	if depth > maxMergeDepth {
		return nil, v.fail(fmt.Sprintf(`"<<" merges a mapping into itself, or more than %d deep`, maxMergeDepth), "remove the loop")
	}
	if v.node.Kind != yaml.SequenceNode {
		return v.entriesAt(depth)
	}
	var all []entry
	for _, node := range v.node.Content {
		item, err := v.child(node)
		if err != nil {
			return nil, err
		}
		entries, err := item.entriesAt(depth)
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, nil
}

var nameStart = lazyregexp.New(`^[^:=\s\pC]{0,80}`)

// shownName cuts a name where a value may begin: to YAML, "secret:abc" is one name.
func shownName(name string) string {
	if start := nameStart().FindString(name); start != name {
		return start + "…"
	}
	return name
}
