package e2e

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"jobd/internal/handler/handlertest"
)

const clientsDir = "../../examples/clients/"

// clientEnv shows any node where Debian keeps its libraries, and keeps curl off a proxy.
var clientEnv = []string{"NODE_PATH=" + os.Getenv("NODE_PATH") + ":/usr/share/nodejs", "LC_ALL=C.UTF-8", "no_proxy=*"}

// clients gives the command that runs each snippet, or skips the test.
var clients = map[string]func(*testing.T) []string{
	"enqueue.sh":      shellWith("bash", "jq", "redis-cli"),
	"enqueue-http.sh": shellWith("sh", "jq", "curl"),
	"enqueue.py":      redisClientOf("python3", "-c", "import redis"),
	"enqueue.cjs":     redisClientOf("node", "-e", `require("redis")`),
	"enqueue.rb":      redisClientOf("ruby", "-e", `require "redis"`),
	"enqueue.php":     redisClientOf("php", "--ri", "redis"),
	"enqueue.go":      func(*testing.T) []string { return []string{"go", "run"} },
}

func shellWith(shell string, programs ...string) func(*testing.T) []string {
	return func(t *testing.T) []string {
		handlertest.Need(t, programs...)
		return []string{shell}
	}
}

func redisClientOf(probe ...string) func(*testing.T) []string {
	return func(t *testing.T) []string {
		return []string{handlertest.NeedLibrary(t, "the Redis client", clientEnv, probe...)}
	}
}

func TestClientSnippets(t *testing.T) {
	t.Parallel()
	const text, password, token = "Zoë \"O'Neil\" \\ $(id) %s\n<😀>", "p@ss/w+rd", "a-token-from-the-file"
	for file, interpreter := range clients {
		t.Run(file, func(t *testing.T) {
			argv := append(interpreter(t), clientsDir+file, text)
			w := newWorld(t)
			// Only a snippet that heeds the URL's user, password and database reaches jobd.
			w.do("ACL", "SETUSER", "app", "on", ">"+password, "~*", "&*", "+@all")
			w.do("ACL", "SETUSER", "default", "-lpush")
			w.url = "redis://app:" + url.QueryEscape(password) + "@" + w.server.Addr + "/3"
			in := w.serve("queues: {emails: {command: 'cat > part && mv part payload'}}", "token: "+token)
			enqueue := func() ([]byte, error) {
				cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
				cmd.Env = append(append(os.Environ(), clientEnv...), "REDIS_URL="+w.url, "JOBD_URL=http://"+in.addr, "JOBD_TOKEN="+token)
				return cmd.CombinedOutput()
			}

			out, err := enqueue()
			require.NoError(t, err, "%s", out)
			in.waitMetric(`jobd_jobs_total{outcome="succeeded",queue="emails"}`, 1)
			assert.Equal(t, map[string]any{"to": text}, gjson.Parse(w.read("payload")).Value())

			rdb := redis.NewClient(&redis.Options{Addr: w.server.Addr, DB: 3})
			defer rdb.Close()
			require.NoError(t, rdb.Set(t.Context(), "queue:emails", "not a list", 0).Err())
			out, err = enqueue()
			assert.Error(t, err, "a refused job went unnoticed: %s", out)
		})
	}
}

func TestClientsPageShowsEverySnippet(t *testing.T) {
	page := readFile(t, "../../docs/clients.md")
	files, err := filepath.Glob(clientsDir + "enqueue*")
	require.NoError(t, err)
	for _, file := range files {
		assert.Contains(t, clients, filepath.Base(file), "no test runs it")
		assert.True(t, strings.Contains(page, "\n"+readFile(t, file)+"```\n"), "docs/clients.md differs from %s", file)
	}
	assert.Equal(t, len(clients), strings.Count(page, "](../examples/clients/enqueue"))
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}
