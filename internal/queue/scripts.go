package queue

import (
	"embed"

	"jobd/internal/store/script"
)

// A script call handles at most this much, and at least one entry.
const (
	MaxBatch      = 1000
	MaxBatchBytes = 1 << 20
)

// Lua has the scripts of this package. Scripts of other packages include files of its lua/lib.
//
//go:embed lua
var Lua embed.FS

func loadScript(name string) *script.Script { return script.Load(name, Lua) }
