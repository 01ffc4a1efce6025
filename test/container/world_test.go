package container

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	mobynet "github.com/moby/moby/api/types/network"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/testcontainers/testcontainers-go"
	tcexec "github.com/testcontainers/testcontainers-go/exec"
	"github.com/testcontainers/testcontainers-go/network"
	"github.com/testcontainers/testcontainers-go/wait"
	"github.com/tidwall/gjson"
)

const (
	patience = 90 * time.Second
	// slots is the concurrency of the queue "gated".
	slots = 4
)

// A job of "gated" runs until its container's gate opens. One of "orphans" leaves a
// process in its group and one outside it, and exits with its payload.
const jobdYAML = `
redis: redis://redis:6379/0
lease: 3s
shutdown_grace: 80s
queues:
  gated:
    command: |
      touch "/tmp/started-$JOBD_ID"
      until [ -e /tmp/gate ]; do sleep 0.2; done
      printf '%s on %s, attempt %s' "$(cat)" "$(hostname)" "$JOBD_ATTEMPT"
    concurrency: 4
    backoff: {base: 100ms, max: 100ms}
  orphans:
    command: |
      read -r code
      (sleep 0.05 & setsid sleep 0.05 &) >/dev/null 2>&1
      exit "$code"
    max_attempts: 1
`

// world is a private network with a Redis container on it.
type world struct {
	t       *testing.T
	network *testcontainers.DockerNetwork
	redis   *redis.Client
}

// node is a running container.
type node struct {
	*testcontainers.DockerContainer
	t    *testing.T
	addr string // of its published port
}

func newWorld(t *testing.T) *world {
	t.Helper()
	images := needImages(t)
	nw, err := network.New(t.Context())
	require.NoError(t, err)
	testcontainers.CleanupNetwork(t, nw)

	w := &world{t: t, network: nw}
	server := w.start("redis", images.redis, "6379/tcp",
		testcontainers.WithCmd("redis-server", "--appendonly", "yes", "--protected-mode", "no"),
		testcontainers.WithWaitStrategy(wait.ForLog("Ready to accept connections")))
	w.redis = redis.NewClient(&redis.Options{Addr: server.addr})
	t.Cleanup(func() { _ = w.redis.Close() })
	return w
}

// start runs a container under a host name, with one port published on loopback.
func (w *world) start(name, image, port string, options ...testcontainers.ContainerCustomizer) *node {
	t := w.t
	t.Helper()
	c, err := testcontainers.Run(t.Context(), image, append(options,
		network.WithNetwork([]string{name}, w.network),
		testcontainers.WithExposedPorts(port),
		testcontainers.WithConfigModifier(func(c *container.Config) { c.Hostname = name }),
		testcontainers.WithHostConfigModifier(func(h *container.HostConfig) {
			h.PortBindings = mobynet.PortMap{mobynet.MustParsePort(port): {{HostIP: netip.MustParseAddr("127.0.0.1")}}}
		}))...)
	testcontainers.CleanupContainer(t, c, testcontainers.StopTimeout(0))
	require.NoError(t, err)

	info, err := c.Inspect(t.Context())
	require.NoError(t, err)
	published := info.NetworkSettings.Ports[mobynet.MustParsePort(port)]
	require.Len(t, published, 1)
	require.True(t, published[0].HostIP.IsLoopback(), "%s is published on %s", name, published[0].HostIP)

	n := &node{DockerContainer: c, t: t, addr: "127.0.0.1:" + published[0].HostPort}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the log of %s:\n%s", name, n.log())
		}
	})
	return n
}

// jobd starts an instance and waits until it is ready.
func (w *world) jobd(name string) *node {
	w.t.Helper()
	n := w.start(name, jobdImage, "7480/tcp", testcontainers.WithFiles(testcontainers.ContainerFile{
		Reader: strings.NewReader(jobdYAML), ContainerFilePath: "/etc/jobd/jobd.yaml", FileMode: 0o644,
	}))
	n.awaitPage("/readyz", "ready")
	return n
}

// push enqueues gated jobs numbered from 0, whose results go to the unserved queue "done".
func (w *world) push(count int) {
	w.t.Helper()
	for i := range count {
		entry := fmt.Sprintf(`{"id":"%d","payload":%d,"then":{"queue":"done"}}`, i, i)
		require.NoError(w.t, w.redis.LPush(w.t.Context(), "queue:gated", entry).Err())
	}
}

// awaitResults waits until the gated jobs have given exactly these results.
func (w *world) awaitResults(want ...string) {
	w.t.Helper()
	eventually(w.t, func(c *assert.CollectT) {
		var got []string
		for _, entry := range w.list(c, "queue:done") {
			got = append(got, gjson.Get(entry, "payload").String())
		}
		assert.ElementsMatch(c, want, got)
	})
}

func (w *world) list(t require.TestingT, key string) []string {
	entries, err := w.redis.LRange(w.t.Context(), key, 0, -1).Result()
	require.NoError(t, err)
	return entries
}

// leftovers lists the keys in which a queue's jobs still wait, run or lie dead.
func (w *world) leftovers(t require.TestingT, queue string) []string {
	var found []string
	for _, suffix := range []string{"", ":processing:*", ":scheduled", ":dead"} {
		keys, err := w.redis.Keys(w.t.Context(), "queue:"+queue+suffix).Result()
		require.NoError(t, err)
		found = append(found, keys...)
	}
	return found
}

// results spells the results of the gated jobs numbered from first up to, not including, end.
func results(first, end int, host string, attempt int) []string {
	var lines []string
	for i := first; i < end; i++ {
		lines = append(lines, fmt.Sprintf("%d on %s, attempt %d", i, host, attempt))
	}
	return lines
}

// sh runs a script that must succeed in the container, and returns its output.
func (n *node) sh(t require.TestingT, script string) string {
	code, output, err := n.Exec(n.t.Context(), []string{"sh", "-c", script}, tcexec.Multiplexed())
	require.NoError(t, err)
	text, err := io.ReadAll(output)
	require.NoError(t, err)
	require.Zero(t, code, "%s: %s", script, text)
	return strings.TrimSpace(string(text))
}

func (n *node) openGate() { n.sh(n.t, "touch /tmp/gate") }

// awaitBusy waits until every slot's handler has started.
func (n *node) awaitBusy() {
	n.t.Helper()
	eventually(n.t, func(c *assert.CollectT) { assert.Len(c, strings.Fields(n.sh(c, "ls /tmp/started-*")), slots) })
}

// awaitPage asks from inside the container, which works while it is off the network too.
func (n *node) awaitPage(path, line string) {
	n.t.Helper()
	eventually(n.t, func(c *assert.CollectT) {
		assert.Contains(c, strings.Split(n.sh(c, "wget -q -Y off -O - http://127.0.0.1:7480"+path), "\n"), line)
	})
}

func (n *node) log() string {
	stream, err := n.Logs(context.Background())
	if err != nil {
		return err.Error()
	}
	defer stream.Close()
	text, _ := io.ReadAll(stream)
	return string(text)
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, 200*time.Millisecond)
}
