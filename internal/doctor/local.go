package doctor

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"

	"jobd/internal/child"
	"jobd/internal/lazyregexp"
)

// Program is a queue's command or worker, as it would be started.
type Program struct {
	Queue string
	Argv  []string
	Dir   string
	Env   []string
}

// Config reports on a configuration that has loaded. path is empty if there is no file.
func Config(path string, queuesAndCron int) Finding {
	switch {
	case path == "":
		return warning(CheckConfig, "there is no jobd.yaml here or in /etc/jobd, so only Redis is checked").
			fix("name a file with -c, or write one with `jobd init`")
	case queuesAndCron == 0:
		return warning(CheckConfig, "%s has no queues, so `jobd serve` refuses it", path).fix(`add one under "queues:"`)
	}
	return fine(CheckConfig, "%s is valid", path)
}

// Handler checks that a program exists, without running it.
func Handler(ctx context.Context, p Program) Finding {
	found, err := child.LookPath(p.Argv[0], p.Dir, p.Env)
	if word := p.firstWord(); err == nil && word != "" && !p.shellKnows(ctx, found, word) {
		found, err = child.LookPath(word, p.Dir, p.Env)
	}
	if err != nil {
		// LookPath ends its error with the fix.
		text := err.Error()
		i := strings.LastIndex(text, "; ")
		return failure(CheckHandler, "%s", text[:i]).fix("%s", text[i+2:]).about(p.Queue)
	}
	return fine(CheckHandler, "runs %s", filepath.Clean(found)).about(p.Queue)
}

var leadingWord = lazyregexp.New(`^\s*(?:exec\s+)?([\pL\pN_./+@-]+)(?:$|[;&|]|\s+(?:$|[^\s(]))`)

// firstWord is what a shell command starts by running, if that is plainly written.
func (p Program) firstWord() string {
	if len(p.Argv) < 3 || filepath.Base(p.Argv[0]) != "sh" || p.Argv[1] != "-c" {
		return ""
	}
	if match := leadingWord().FindStringSubmatch(p.Argv[2]); match != nil {
		return match[1]
	}
	return ""
}

// shellKnows reports whether word is one of the shell's keywords or built-ins.
func (p Program) shellKnows(ctx context.Context, shell, word string) bool {
	ask := exec.CommandContext(ctx, shell, "-c", `PATH=/dev/null; command -v -- "$1"`, "sh", word)
	return !strings.Contains(word, "/") && ask.Run() == nil
}

// EmbeddedDown is the finding for an embedded Redis that is not running, as before the first start.
func EmbeddedDown() Finding {
	for _, name := range []string{"redis-server", "valkey-server"} {
		if _, err := exec.LookPath(name); err == nil {
			return warning(CheckConnection, "the embedded Redis is not running, so it and its keys are unchecked").
				fix("start `jobd serve`, and run doctor again")
		}
	}
	return failure(CheckConnection, "`redis: embedded` needs redis-server or valkey-server, and neither is in PATH").
		fix("install one of them, or set redis to the URL of a running Redis")
}
