package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/handler/handlertest"
	"jobd/internal/redistest"
)

func TestTheDocumentsExample(t *testing.T) {
	handlertest.Need(t, "python3")
	w := newWorld(t)
	require.NoError(t, os.CopyFS(w.dir, os.DirFS("../../examples/documents")))
	receiver, addr := filepath.Join(w.dir, "receive"), fmt.Sprint("127.0.0.1:", redistest.FreePort(t))
	out, err := exec.Command("go", "build", "-buildvcs=false", "-o", receiver, "../../examples/documents/receiver").CombinedOutput()
	require.NoError(t, err, "%s", out)

	start := func(log string, cmd *exec.Cmd) {
		file, err := os.Create(filepath.Join(w.dir, log))
		require.NoError(t, err)
		defer file.Close()
		cmd.Env = append(cmd.Env, "REDIS_URL="+w.url, "NOTIFY_URL=http://"+addr, "WEBHOOK_SECRET=whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz")
		cmd.Stdout, cmd.Stderr = file, file
		require.NoError(t, cmd.Start())
		t.Cleanup(func() {
			_ = cmd.Wait() // the end of the test's context kills it
			t.Log(w.read(log))
		})
	}
	app := w.command("-listen", addr)
	app.Path = receiver
	start("receiver.log", app)
	start("jobd.log", w.command("serve", "--listen", fmt.Sprint("127.0.0.1:", redistest.FreePort(t))))
	w.until("the trigger's group", func() bool { return len(w.rdb.XInfoGroups(t.Context(), "uploads").Val()) > 0 })

	w.do("SET", "lock:document:report.html", "an editor")
	w.do("XADD", "uploads", "*", "tenant", "acme", "document", "report.html")
	w.do("XADD", "uploads", "*", "tenant", "acme", "document", "../jobd.yaml")
	assert.Contains(t, w.waitList("queue:intake:dead", 1)[0], "a file name in inbox/")
	w.until("extract to wait for the lock", func() bool { return len(w.keys("queue:extract:waits")) > 0 })
	w.do("DEL", "lock:document:report.html")

	w.until("the notification", func() bool {
		return strings.Contains(w.jobd("events", "notify", "--no-follow", "--key", "acme"), "succeeded")
	})
	assert.Regexp(t, `^verified \{.*"Sales rose by 12% this quarter\."\}\n$`, w.read("receiver.log"))
	assert.Contains(t, w.read("README.md"), w.read("receiver.log"))
	assert.EqualValues(t, 1, w.do("ZCARD", "ratelimit:summary-provider").Val())
}
