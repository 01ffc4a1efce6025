package config

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"jobd/internal/lazyregexp"
)

const maxFileSize = 1 << 20

// readFile returns the file's one YAML document, which is null if the file is empty.
func readFile(path string) (*yaml.Node, error) {
	data, err := readBounded(path)
	if err != nil {
		fix := "check the path, or write a new file with `jobd init`"
		if errors.Is(err, os.ErrPermission) {
			fix = "run jobd with sudo or as a member of the file's group, or name another file with -c"
		}
		return nil, &Error{File: path, Problem: "cannot be read (" + reason(err) + ")", Fix: fix}
	}
	if len(data) > maxFileSize {
		return nil, &Error{File: path, Problem: "is larger than 1 MiB",
			Fix: "check that it is the right file, and share repeated settings with YAML anchors"}
	}
	lines := bytes.SplitAfter(data, []byte("\n"))
	for i, line := range lines {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, &Error{File: path, Line: i + 1, Problem: "the text is not UTF-8 (it may be UTF-16 or Latin-1)",
				Fix: "save the file as UTF-8"}
		}
	}

	documents, err := parse(data)
	switch {
	case err != nil:
		return nil, syntaxError(path, lines, err)
	case len(documents) == 0:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: nullTag}, nil
	case len(documents) > 1:
		return nil, &Error{File: path, Line: documents[1].Line, Problem: "a second YAML document starts here",
			Fix: `remove the "---" and keep all settings in one document`}
	}
	return documents[0].Content[0], nil
}

func readBounded(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, maxFileSize+1))
}

// parse returns the documents that are not empty.
func parse(data []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if document.Content[0].Tag != nullTag {
			documents = append(documents, document)
		}
	}
}

var (
	parserPrefix   = lazyregexp.New(`^yaml: (line \d+: )?`)
	noBreakSpace   = lazyregexp.New(`^[\w .-]*:?\x{a0}`)
	bareSchedule   = lazyregexp.New(`\bschedule:\s+[*@]`)
	tabIndent      = lazyregexp.New(`^ *\t`)
	variableInFlow = lazyregexp.New(`[\[{,][^"']*\$\{`)
)

// syntaxError explains a parser's error without quoting the file, which may hold secrets.
func syntaxError(path string, lines [][]byte, cause error) *Error {
	// The parser names the start of the enclosing block, or no line at all. The line
	// at fault is the last of the shortest beginning that fails in the same way.
	at := sort.Search(len(lines)-1, func(i int) bool {
		_, err := parse(bytes.Join(lines[:i+1], nil))
		return err != nil && err.Error() == cause.Error()
	})
	detail := parserPrefix().ReplaceAllString(cause.Error(), "")
	e := &Error{File: path, Line: at + 1, Problem: "this is not valid YAML (" + detail + ")",
		Fix: `check the indentation, the quotes and the space after each ":", and quote a value that holds ": " or starts with a symbol`}
	pasted := slices.IndexFunc(lines[:at+1], noBreakSpace().Match)
	switch {
	case pasted >= 0:
		e.Line, e.Problem, e.Fix = pasted+1, "this line has a no-break space, as text copied from a web page may", "retype its spaces"
	case bytes.HasPrefix(lines[at], []byte("```")):
		e.Problem, e.Fix = "this line is a Markdown fence", "remove the lines that start with ```"
	case tabIndent().Match(lines[at]):
		e.Problem, e.Fix = "this line is indented with a tab, which YAML forbids", "indent with spaces"
	case bareSchedule().Match(lines[at]):
		e.Problem, e.Fix = `YAML reserves the "*" or "@" that this schedule starts with`, `put it in quotes, as in schedule: "*/5 * * * *"`
	case strings.HasPrefix(detail, "unknown anchor"):
		e.Problem, e.Fix = `a value starts with "*" but names no anchor`, "define the anchor above with &name, or quote the value"
	case strings.Contains(detail, "expected ','") && variableInFlow().Match(lines[at]):
		e.Fix = `inside [ ] or { }, put a value with a variable in quotes: "${NAME}"`
	}
	return e
}
