package queue

import (
	"embed"

	"jobd/internal/script"
)

// A script call handles at most this much, and at least one entry.
const (
	MaxBatch      = 1000
	MaxBatchBytes = 1 << 20
)

//go:embed lua
var sources embed.FS

func loadScript(name string) *script.Script { return script.Load(name, sources) }
