package sdk

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/redistest"
)

const (
	prefix = "app:"
	token  = "the-token-of-the-conformance-suite"
	// patience bounds every wait. Only a failing test reaches it.
	patience = 30 * time.Second
)

// world is a Redis, and a jobd that serves a conformance app.
type world struct {
	owner          *testing.T
	binary         string
	dir            string
	url            string
	redis          *redistest.Server
	jobd           *exec.Cmd
	printsAreFiled bool
}

func newWorld(t *testing.T, binary string, app []string) *world {
	w := &world{owner: t, binary: binary, dir: t.TempDir(), redis: redistest.Start(t)}
	listen := fmt.Sprint("127.0.0.1:", redistest.FreePort(t))
	w.url = "http://" + listen
	command, err := json.Marshal(app)
	require.NoError(t, err)
	queue := fmt.Sprintf("{process: %s, concurrency: 32, max_attempts: 2, backoff: {base: 20ms, max: 20ms}, breaker: false}", command)
	config := fmt.Sprintf("redis: %s\nlisten: %s\nprefix: %q\ntoken: %s\nlease: 3s\nqueues:\n  main: %s\n  ocr: %[5]s\n", w.redis.URL, listen, prefix, token, queue)
	require.NoError(t, os.WriteFile(filepath.Join(w.dir, "jobd.yaml"), []byte(config), 0o600))
	w.start()
	t.Cleanup(func() {
		w.kill()
		if log := w.read("jobd.log"); t.Failed() {
			t.Logf("jobd's log ends:\n%s", log[max(0, len(log)-3000):])
		}
	})
	return w
}

// start starts jobd and waits until it is ready.
func (w *world) start() {
	log, err := os.OpenFile(filepath.Join(w.dir, "jobd.log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(w.owner, err)
	defer log.Close()
	w.jobd = exec.Command(w.binary, "serve")
	w.jobd.Dir, w.jobd.Stdout, w.jobd.Stderr = w.dir, log, log
	w.jobd.Env = append(slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "JOBD_") }),
		"APP_URL="+w.url, "APP_TOKEN="+token, "APP_REDIS="+w.redis.Addr, "APP_PREFIX="+prefix)
	require.NoError(w.owner, w.jobd.Start())
	until(w.owner, "jobd to be ready", func() bool {
		status, _ := w.call(http.MethodGet, "/readyz", "")
		return status == http.StatusOK
	})
}

// kill is kill -9 of jobd, whose guardian then ends the workers.
func (w *world) kill() {
	_ = w.jobd.Process.Kill()
	_ = w.jobd.Wait()
}

// call returns status 0 if jobd does not answer.
func (w *world) call(method, path, body string) (status int, answer string) {
	request, err := http.NewRequest(method, w.url+path, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Client{Timeout: patience}).Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// read is a file in the world's folder, or "" if there is none yet.
func (w *world) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(w.dir, name))
	return string(text)
}

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
