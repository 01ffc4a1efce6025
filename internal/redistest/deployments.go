package redistest

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"
)

// The shared deployments are slow to suspect a node, so that a busy machine fails nothing over.
var deployments = map[string]func() deployment{
	"standalone": shared(func(t TB) deployment {
		s := Start(t)
		return deployment{s.URL, func(t TB) *Proxy { return NewProxy(t, s.Addr) }}
	}),
	"sentinel": shared(func(t TB) deployment {
		s := startSentinel(t, time.Minute, nil)
		return deployment{s.URL, s.NewProxy}
	}),
	"cluster": shared(func(t TB) deployment {
		c := StartCluster(t, 0, "--cluster-node-timeout", "60000")
		return deployment{c.URL, c.NewProxy}
	}),
}

type deployment struct {
	url      string
	newProxy func(TB) *Proxy
}

// Deployments runs test as a parallel subtest on a standalone Redis, on Sentinel
// and on Cluster. All the tests of a binary share one of each, so a test keeps to
// a prefix of its own and leaves the servers alone.
func Deployments(t *testing.T, test func(t *testing.T, url string)) {
	t.Helper()
	eachDeployment(t, func(t *testing.T, d deployment) { test(t, d.url) })
}

// ProxiedDeployments is Deployments with a Proxy of the subtest's own in front of each.
func ProxiedDeployments(t *testing.T, test func(t *testing.T, proxy *Proxy)) {
	t.Helper()
	eachDeployment(t, func(t *testing.T, d deployment) { test(t, d.newProxy(t)) })
}

func eachDeployment(t *testing.T, test func(t *testing.T, d deployment)) {
	t.Helper()
	for name, start := range deployments {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start())
		})
	}
}

func shared(start func(TB) deployment) func() deployment {
	owner := &process{}
	return sync.OnceValue(func() deployment {
		defer kept.Store(owner, nil)
		return start(owner)
	})
}

// kept holds every process value, since collecting one would close the pipes and
// the port locks that its cleanups refer to.
var kept sync.Map

// process is a TB that lasts as long as this process. Its cleanups never run: the
// servers' guards see the process end.
type process struct{ cleanups []func() }

func (*process) Helper()                           {}
func (*process) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (p *process) Cleanup(f func())                { p.cleanups = append(p.cleanups, f) }

// TempDir's folder is removed a moment after this process, and its servers, have gone.
func (p *process) TempDir() string {
	dir, err := os.MkdirTemp("", "redistest")
	if err != nil {
		p.Fatalf("redistest: %v", err)
	}
	sweeper := exec.Command("/bin/sh", "-c", `read -r line; sleep 1; rm -rf "$0"`, dir)
	sweeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := sweeper.StdinPipe()
	if err == nil {
		err = sweeper.Start()
	}
	if err != nil {
		p.Fatalf("redistest: start the process that removes %s: %v", dir, err)
	}
	p.Cleanup(func() { _ = pipe.Close() })
	return dir
}
