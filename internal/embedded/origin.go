package embedded

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"jobd/internal/lazyregexp"
)

// origin is what wrote the data in a folder. It is read from the data itself, so it holds
// for a folder of any age, and for a restored copy. Its engine is empty if there is no data.
type origin struct {
	release
	dir string
	// manifest is set for the layout that came with Redis 7. An older server does not look
	// at it, and would start with no jobs.
	manifest bool
	// valkeyOnly is set for the format that came with Valkey 9. Other servers take it for a
	// damaged file, and their repair tool would empty it.
	valkeyOnly bool
}

var (
	baseFile = lazyregexp.New(`(?m)^file (\S+) .*type b`)
	// A snapshot starts with fields that name its writer. One byte gives a value's length.
	writerField = lazyregexp.New(`(?s)(redis|valkey)-ver.(\d+)\.(\d+)`)
	loadFailure = lazyregexp.New(`(?i)\b(RDB|AOF)\b|append.only file`)
)

// readOrigin leaves it to the server to report a file that is unreadable.
func readOrigin(dir string) origin {
	o := origin{dir: dir}
	first := filepath.Join(dir, "appendonly.aof")
	if manifest, err := os.ReadFile(filepath.Join(dir, "appendonlydir", "appendonly.aof.manifest")); err == nil {
		o.manifest = true
		if match := baseFile().FindSubmatch(manifest); match != nil {
			first = filepath.Join(dir, "appendonlydir", string(match[1]))
		}
	}
	header := readHeader(first)
	if o.manifest || len(header) > 0 {
		o.engine = engineRedis // Only Redis 6.2 starts a file with no snapshot.
	}
	o.valkeyOnly = bytes.HasPrefix(header, []byte("VALKEY"))
	if o.valkeyOnly || bytes.HasPrefix(header, []byte("REDIS")) {
		for _, match := range writerField().FindAllStringSubmatch(string(header), -1) {
			if match[1] == "valkey" {
				o.engine = engineValkey
			} else if o.engine == engineValkey {
				continue // Valkey may also name the Redis that it is compatible with.
			}
			o.release = newRelease(o.engine, match[2], match[3])
		}
	}
	if o.manifest && o.major < 7 {
		o.major, o.minor = 7, 0
	}
	return o
}

func readHeader(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	header, _ := io.ReadAll(io.LimitReader(file, 64))
	return header
}

// choose returns the engine that wrote the data. Failing that it returns the other one,
// since some systems replace Redis with Valkey in an upgrade.
func (o origin) choose(ctx context.Context) (program, error) {
	programs, err := installed()
	if err != nil {
		return program{}, err
	}
	if o.engine == "" {
		return programs[0], nil
	}
	var other *program
	for i := range programs {
		p := &programs[i]
		switch p.identify(ctx); {
		case o.misreadBy(p.release):
		case p.engine == o.engine:
			return *p, nil
		case other == nil:
			other = p
		}
	}
	if other == nil {
		return program{}, o.unreadableBy(programs[len(programs)-1])
	}
	return *other, nil
}

// misreadBy reports whether a server must not be given the data at all.
func (o origin) misreadBy(r release) bool {
	return r.engine != "" && (o.manifest && r.major < 7 || o.valkeyOnly && (r.engine != engineValkey || r.major < 9))
}

// explain replaces the error of a server that could not load a format that is not its own.
// Its complaint would call the data damaged, and may advise a repair that cuts it off.
func (o origin) explain(p program, complaint string, err error) error {
	if p.engine == engineValkey && o.engine == engineRedis && o.olderThan(release{major: 7, minor: 4}) {
		return err // Every Valkey knows these formats, so the data is damaged.
	}
	if o.engine != "" && p.engine != "" && (p.engine != o.engine || p.olderThan(o.release)) && loadFailure().MatchString(complaint) {
		return o.unreadableBy(p)
	}
	return err
}

func (o origin) unreadableBy(p program) error {
	return fmt.Errorf("the embedded Redis's data in %[1]s needs %[2]s or later, and %[3]s is %[4]s, which cannot read it: "+
		"put %[2]s or later on the PATH, or set embedded.dir to a new folder to start with no jobs; "+
		"the data is unchanged, and a repair tool of %[4]s could destroy it", o.dir, o.release, p.path, p.release)
}
