package script

import (
	"embed"
	"io/fs"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

//go:embed lua
var builtin embed.FS

// header is the first line of every script. It lets a script on Dragonfly use keys that KEYS
// does not name, and is a comment to Redis and Valkey.
const header = "--!df flags=allow-undeclared-keys\n"

// Script is a script with all that it includes.
type Script struct {
	name    string
	folders []fs.FS
	hash    func() string
}

// loaded has every script of the program.
var loaded struct {
	sync.Mutex
	scripts []*Script
}

// Load names lua/NAME.lua of the first folder. A line such as "-- include: a, b" stands
// for lua/lib/a.lua and lua/lib/b.lua of any of the folders, unless they are there already.
// Redis builds a script's functions anew on each call, so an include inside an "if" saves time.
// The files are read at the script's first use, since most commands need few scripts.
func Load(name string, folders ...fs.FS) *Script {
	s := &Script{name: name, folders: append([]fs.FS{builtin}, folders...)}
	s.hash = sync.OnceValue(func() string { return redis.NewScript(s.Source()).Hash() })
	loaded.Lock()
	defer loaded.Unlock()
	loaded.scripts = append(loaded.scripts, s)
	return s
}

// All lists the scripts that Load has named, so that a test can have Redis compile each.
func All() []*Script {
	loaded.Lock()
	defer loaded.Unlock()
	return loaded.scripts
}

// Name is the script's file name, without ".lua".
func (s *Script) Name() string { return s.name }

// Hash is the name by which Redis knows the script.
func (s *Script) Hash() string { return s.hash() }

// Source puts the script's text together. Redis seldom asks for it, so it is not kept.
// A missing file is a mistake in the program, and Source panics.
func (s *Script) Source() string {
	l := loader{folders: s.folders, seen: map[string]bool{}}
	l.text.WriteString(header)
	l.add("lua/lib/prelude.lua")
	l.add("lua/" + s.name + ".lua")
	return l.text.String()
}

type loader struct {
	folders []fs.FS
	seen    map[string]bool
	text    strings.Builder
}

func (l *loader) add(path string) {
	if l.seen[path] {
		return
	}
	l.seen[path] = true
	for _, folder := range l.folders {
		source, err := fs.ReadFile(folder, path)
		if err != nil {
			continue
		}
		for line := range strings.Lines(string(source)) {
			l.text.WriteString(line)
			if names, ok := strings.CutPrefix(strings.TrimSpace(line), "-- include: "); ok {
				for name := range strings.SplitSeq(names, ", ") {
					l.add("lua/lib/" + name + ".lua")
				}
			}
		}
		return
	}
	panic("there is no script " + path)
}
