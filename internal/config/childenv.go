package config

import (
	"maps"
	"slices"
	"strings"
)

// ChildEnv is the environment for q's handler: jobd's own, less its settings, its
// secrets and its link to systemd, plus the queue's env.
func (c *Config) ChildEnv(q Queue) []string {
	// Never nil, which to os/exec means everything.
	env := make([]string, 0, len(c.inherited)+len(q.Env))
	for _, pair := range c.inherited {
		name, _, _ := strings.Cut(pair, "=")
		if _, replaced := q.Env[name]; !replaced {
			env = append(env, pair)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(q.Env)) {
		env = append(env, name+"="+q.Env[name])
	}
	return env
}

// inheritable keeps the variables that only an env setting uses: otherwise one queue's
// `PATH: ${PATH}:bin` would take PATH from all the others.
func (s *source) inheritable() []string {
	var env []string
	for _, name := range slices.Sorted(maps.Keys(s.env)) {
		own := strings.HasPrefix(name, "JOBD_") || strings.HasPrefix(name, "WATCHDOG_") || name == "NOTIFY_SOCKET"
		if !own && !s.hidden[name] {
			env = append(env, name+"="+s.env[name])
		}
	}
	return env
}
