package queue

import (
	"embed"
	"time"
	"unsafe"

	"github.com/redis/go-redis/v9"

	"jobd/internal/script"
)

// A script call handles at most this much, and at least one entry.
const (
	MaxBatch      = 1000
	MaxBatchBytes = 1 << 20
)

//go:embed lua
var sources embed.FS

var (
	admitScript    = load("unique", "admit")
	exchangeScript = load("lanes", "turns", "unique", "events", "exchange")
	pauseScript    = load("events", "pause")
	peekScript     = load("digest", "peek")
	reapScript     = load("lanes", "reap")
	routeScript    = load("digest", "lanes", "route")
	syncScript     = load("sync")
	wakeScript     = load("lanes", "wake")
)

func loadScript(name string) *script.Script { return script.Load(name, sources) }

// load joins the prelude and the named files into one script.
func load(names ...string) *redis.Script {
	var text []byte
	for _, name := range append([]string{"prelude"}, names...) {
		part, err := sources.ReadFile("lua/" + name + ".lua")
		if err != nil {
			panic(err)
		}
		text = append(text, part...)
	}
	return redis.NewScript(string(text))
}

// args is a script's arguments.
type args []any

// section adds a count and that many values, as the prelude's section reads them.
func (a args) section(values []any) args {
	return append(append(a, len(values)), values...)
}

// reply is the array that one of this package's scripts returned.
type reply []any

func (r reply) int(i int) int        { return int(r[i].(int64)) }
func (r reply) text(i int) string    { return r[i].(string) }
func (r reply) list(i int) reply     { return r[i].([]any) }
func (r reply) time(i int) time.Time { return time.UnixMilli(r[i].(int64)) }

// bytes shares the reply's memory, which must not be written to.
func (r reply) bytes(i int) []byte {
	s := r.text(i)
	return unsafe.Slice(unsafe.StringData(s), len(s))
}
