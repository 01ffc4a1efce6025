package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"jobd/internal/handler"
	"jobd/internal/handler/webhook"
	"jobd/internal/lazyregexp"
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

func readRemote(q *Queue, v value) error {
	if err := v.boolean(&q.Remote); err != nil || q.Remote {
		return err
	}
	return v.fail("can only be true", "remove it, and give a command, a url or a process")
}

func readURL(q *Queue, v value) error {
	if v.skipHandlers {
		q.URL = v.node.Value
		return nil
	}
	var err error
	if q.URL, _, err = v.url(); err != nil {
		return err
	}
	if err := webhook.CheckURL(q.URL); err != nil {
		return v.reject(q.URL, err.Problem, err.Fix)
	}
	return nil
}

// readSecrets reads one secret, or a list of them.
func readSecrets(q *Queue, v value) error {
	if v.skipHandlers {
		return nil
	}
	if v.node.Kind != yaml.SequenceNode {
		return readSecret(q, v)
	}
	if len(v.node.Content) == 0 {
		return v.fail("is an empty list", "give at least one secret, or remove it")
	}
	for _, node := range v.node.Content {
		item, err := v.child(node)
		if err != nil {
			return err
		}
		item.hideVariables()
		if err := readSecret(q, item); err != nil {
			return err
		}
	}
	return nil
}

func readSecret(q *Queue, v value) error {
	text, err := v.text()
	if err != nil {
		return err
	}
	secret := strings.TrimSpace(text)
	if err := webhook.CheckSecret(secret); err != nil {
		return v.fail(err.Problem, err.Fix)
	}
	q.Secrets = append(q.Secrets, secret)
	return nil
}

func readHeaders(q *Queue, v value) (err error) {
	seen := map[string]bool{}
	q.Headers, err = v.pairs(func(e entry, text string) (string, error) {
		e.hideVariables()
		if err := webhook.CheckHeader(e.name, text); err != nil {
			return "", e.fail(err.Problem, err.Fix)
		}
		name := strings.ToLower(e.name)
		if seen[name] {
			return "", e.fail("is set twice, since header names ignore case", "keep one of the two")
		}
		seen[name] = true
		return strings.TrimSpace(text), nil
	})
	return err
}

var variableName = lazyregexp.New(`^[^:=\s\pC]+$`)

func readEnv(q *Queue, v value) (err error) {
	q.Env, err = v.pairs(func(e entry, text string) (string, error) {
		if !variableName().MatchString(e.name) {
			return "", e.fail("is not a variable name", `write it as "NAME: value", with a space after the colon`)
		}
		if slices.Contains(handler.Variables(), e.name) {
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
