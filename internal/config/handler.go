package config

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"go.yaml.in/yaml/v3"
)

// program reads a list of arguments, or a line for the shell. Variables in it are
// left for that shell.
func (v value) program(into *[]string) error {
	const fix = "give a list such as [./work.sh, --fast], or a line for the shell"
	if v.node.Kind != yaml.SequenceNode {
		line, err := v.written()
		if err != nil {
			return err
		}
		if v.node.Tag == nullTag || strings.TrimSpace(line) == "" {
			return v.fail("is empty", fix)
		}
		*into = []string{"sh", "-c", line}
		return nil
	}
	var args []string
	for _, node := range v.node.Content {
		item, err := v.child(node)
		if err != nil {
			return err
		}
		arg, err := item.written()
		if err != nil {
			return err
		}
		args = append(args, arg)
	}
	if len(args) == 0 || args[0] == "" {
		return v.fail("names no program", fix)
	}
	// [python3 worker.py] is one word to YAML, and its queue would wait for ever.
	if strings.Contains(args[0], " ") && !filepath.IsAbs(args[0]) && !v.skipHandlers {
		if _, err := os.Stat(filepath.Join(v.dir, args[0])); err != nil {
			return v.reject(shownName(args[0]), "has a space and is not a file", "put commas between the program and its arguments, or drop the brackets")
		}
	}
	*into = args
	return nil
}

func readURL(q *Queue, v value) error {
	if v.skipHandlers {
		q.URL = v.node.Value
		return nil
	}
	text, err := v.text()
	if err != nil {
		return err
	}
	q.URL = strings.TrimSpace(text)
	u, err := url.Parse(q.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return v.reject(q.URL, "is not an HTTP URL", "write it like http://127.0.0.1:3000/jobs or https://example.com/jobs")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return v.fail("has a bad port", "use one from 1 to 65535")
	}
	return nil
}

func readSecret(q *Queue, v value) error {
	if v.skipHandlers {
		q.Secret = v.node.Value
		return nil
	}
	text, err := v.text()
	if err != nil {
		return err
	}
	q.Secret = strings.TrimSpace(text)
	_, err = standardwebhooks.NewWebhook(q.Secret)
	if q.Secret == "" || err != nil && strings.HasPrefix(q.Secret, "whsec_") {
		return v.reject(q.Secret, "starts with whsec_, but the rest is not base64",
			`give the whole secret, or make one with: echo "whsec_$(openssl rand -base64 32)"`)
	}
	return nil
}

var (
	headerName     = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	reservedHeader = regexp.MustCompile(`^(jobd-.*|webhook-(id|timestamp|signature)|content-length|transfer-encoding)$`)
	variableName   = regexp.MustCompile(`^[^:=\s\pC]+$`)
	jobVariable    = regexp.MustCompile(`^JOBD_(ID|REF|QUEUE|TYPE|KEY|ATTEMPT|META)$`)
)

func readHeaders(q *Queue, v value) (err error) {
	seen := map[string]bool{}
	q.Headers, err = v.pairs(func(e entry, text string) (string, error) {
		e.hideVariables()
		name, text := strings.ToLower(e.name), strings.TrimSpace(text)
		switch {
		case !headerName.MatchString(name):
			return "", e.fail("is not a header name", `write it as "Name: value", with a space after the colon`)
		case reservedHeader.MatchString(name):
			return "", e.fail("is a header that jobd sets", "remove it, or use another name")
		case seen[name]:
			return "", e.fail("is set twice, since header names ignore case", "keep one of the two")
		case strings.ContainsFunc(text, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }):
			return "", e.fail("has a line break or a control character", "keep the value on one line")
		}
		seen[name] = true
		return text, nil
	})
	return err
}

func readEnv(q *Queue, v value) (err error) {
	q.Env, err = v.pairs(func(e entry, text string) (string, error) {
		if !variableName.MatchString(e.name) {
			return "", e.fail("is not a variable name", `write it as "NAME: value", with a space after the colon`)
		}
		if jobVariable.MatchString(e.name) {
			return "", e.fail("is a variable that jobd sets for each job", "use another name")
		}
		return text, nil
	})
	return err
}

// pairs reads a handler's mapping of text, passing each expanded value through check.
func (v value) pairs(check func(e entry, text string) (string, error)) (map[string]string, error) {
	entries, err := v.entries()
	if err != nil {
		return nil, err
	}
	pairs := make(map[string]string, len(entries))
	for _, e := range entries {
		if v.skipHandlers {
			pairs[e.name] = e.node.Value
			continue
		}
		text, err := e.expand()
		if err != nil {
			return nil, err
		}
		if pairs[e.name], err = check(e, text); err != nil {
			return nil, err
		}
	}
	return pairs, nil
}
