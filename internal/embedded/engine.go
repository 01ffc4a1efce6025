package embedded

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"jobd/internal/lazyregexp"
)

// The two engines. Each reads the files of Redis up to 7.2, but their later formats differ.
const (
	engineRedis  = "Redis"
	engineValkey = "Valkey"
)

// release is an engine and its version. Releases that differ only in their patch share a
// format. The fields are zero where they are unknown.
type release struct {
	engine       string
	major, minor int
}

func newRelease(engine, major, minor string) release {
	r := release{engine: engine}
	r.major, _ = strconv.Atoi(major) // The callers' patterns match only digits.
	r.minor, _ = strconv.Atoi(minor)
	return r
}

func (r release) String() string {
	if r.major == 0 {
		return r.engine
	}
	return fmt.Sprintf("%s %d.%d", r.engine, r.major, r.minor)
}

func (r release) olderThan(other release) bool {
	return slices.Compare([]int{r.major, r.minor}, []int{other.major, other.minor}) < 0
}

// program is a server on the PATH.
type program struct {
	path string
	release
}

// installed returns at least one program, with Redis first. Their releases are unknown.
func installed() ([]program, error) {
	var found []program
	for _, name := range []string{"redis-server", "valkey-server"} {
		if path, err := exec.LookPath(name); err == nil {
			found = append(found, program{path: path})
		}
	}
	if found == nil {
		return nil, errors.New("`redis: embedded` needs redis-server or valkey-server on the PATH: install one with " +
			"`sudo apt-get install redis-server`, `sudo dnf install valkey`, `apk add redis` or `brew install redis`")
	}
	return found, nil
}

var versionLine = lazyregexp.New(`(?m)^(.*) v=(\d+)\.(\d+)`)

// identify asks the program what it is. Its name does not say, because Valkey's packages
// may install it as redis-server too.
func (p *program) identify(ctx context.Context) {
	output, _ := exec.CommandContext(ctx, p.path, "--version").Output() // A broken program fails again when it is started.
	if match := versionLine().FindStringSubmatch(string(output)); match != nil {
		engine := engineValkey // Valkey 7.2 calls itself only "Server".
		if strings.HasPrefix(match[1], engineRedis) {
			engine = engineRedis
		}
		p.release = newRelease(engine, match[2], match[3])
	}
}
