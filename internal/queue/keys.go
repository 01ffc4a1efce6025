package queue

import "strings"

// names spells every top-level key. The scripts add a companion's last part.
type names struct {
	prefix  string
	cluster bool
}

func (n names) queue(name string) string { return n.prefix + "queue:" + name }
func (n names) shared() string           { return n.prefix + "scheduled:jobs" }
func (n names) instances() string        { return n.prefix + "jobd:instances" }
func (n names) queues() string           { return n.prefix + "jobd:queues" }
func (n names) version() string          { return n.prefix + "jobd:version" }

// companion names a key that is in the same Cluster slot as key.
func (n names) companion(key, part string) string {
	if n.cluster {
		return "{" + key + "}:" + part
	}
	return key + ":" + part
}

// scriptKeys is the KEYS that the prelude expects.
func (n names) scriptKeys(key string) []string {
	return []string{key, n.companion(key, "nothing")}
}

var globQuoter = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// processingPattern matches every processing list, and maybe other keys.
func (n names) processingPattern() string {
	return n.companion(globQuoter.Replace(n.prefix)+"queue:*", "processing:*")
}

// splitProcessing is the queue and the owner in a processing list's name.
func (n names) splitProcessing(key string) (queue, owner string, ok bool) {
	head, middle, _ := strings.Cut(n.companion(n.queue("\x00"), "processing:"), "\x00")
	rest, ok := strings.CutPrefix(key, head)
	if !ok {
		return "", "", false
	}
	return strings.Cut(rest, middle)
}
