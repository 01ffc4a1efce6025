// Package inspect finds, counts and acts on a queue's jobs for operators.
package inspect

import (
	"embed"

	"jobd/internal/queue"
	"jobd/internal/store/script"
)

//go:embed lua
var sources embed.FS

func loadScript(name string) *script.Script { return script.Load(name, sources, queue.Lua) }
