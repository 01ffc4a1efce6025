package sdk

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"jobd.example/sdk/jobd"

	"jobd/internal/job"
	"jobd/internal/redistest"
)

// installGo serves the module from a proxy that is a folder, and builds the app as a module that requires it.
func installGo(t *testing.T, dir string) []string {
	const path, version = "jobd.example/sdk", "v0.1.0"
	source, proxy := copyLibrary(t, "go"), t.TempDir()
	versions := filepath.Join(proxy, path, "@v")
	require.NoError(t, os.MkdirAll(versions, 0o700))
	file, err := os.Create(filepath.Join(versions, version+".zip"))
	require.NoError(t, err)
	require.NoError(t, errors.Join(zip.CreateFromDir(file, module.Version{Path: path, Version: version}, source), file.Close()))
	require.NoError(t, os.Rename(filepath.Join(source, "go.mod"), filepath.Join(versions, version+".mod")))

	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(source, "internal/conformance"))))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module app\ngo 1.23\nrequire "+path+" "+version+"\n"), 0o600))
	run(t, dir, "env", "GOPROXY=file://"+proxy, "GOSUMDB=off", "GOMODCACHE="+t.TempDir(),
		"go", "build", "-mod=mod", "-modcacherw", "-buildvcs=false", "-o", "app")
	return []string{filepath.Join(dir, "app")}
}

func testGo(t *testing.T, _ string) {
	run(t, "../../sdk/go", "go", "test", "-vet=off", "./...")
}

func TestGoRedisEnqueuesEveryField(t *testing.T) {
	server := redistest.Start(t)
	at := time.Date(2030, 1, 2, 15, 4, 5, 0, time.UTC)
	_, err := jobd.NewRedisClient(server.Client.LPush, prefix).Enqueue(t.Context(), jobd.Job{
		Queue: "q", Type: "t", Payload: uint64(1<<64 - 1), ID: "i", Key: "k", Meta: map[string]string{"a": "b"}, Priority: -5,
		RunAt: at, Delay: time.Second, ExpiresAt: at.Add(time.Hour), ExpiresIn: time.Minute, EnqueuedAt: at.Add(-time.Hour),
		MaxAttempts: 3, Timeout: 1500 * time.Millisecond, Keep: time.Hour, Lock: "l", Unique: "u", UniqueFor: 2 * time.Second, Cache: "c",
		Then:     []jobd.Job{{Debounce: "d", DebounceMax: 3 * time.Second}, {ID: "i", Signal: "s"}},
		Children: []jobd.Job{{Queue: "r", ZeroPriority: true}}, ContinueOnChildFailure: true,
	})
	require.NoError(t, err)
	entry, err := server.Client.RPop(t.Context(), prefix+"queue:q").Result()
	require.NoError(t, err)
	assert.Contains(t, entry, `"payload":18446744073709551615`)
	assert.JSONEq(t, `{"type":"t","payload":18446744073709551615,"id":"i","key":"k","meta":{"a":"b"},"priority":-5,
		"run_at":"2030-01-02T15:04:05Z","delay":1,"expires_at":"2030-01-02T16:04:05Z","expires_in":60,"enqueued_at":"2030-01-02T14:04:05Z",
		"max_attempts":3,"timeout":1.5,"keep":3600,"lock":"l","unique":"u","unique_for":2,"cache":"c",
		"then":[{"debounce":"d","debounce_max":3},{"id":"i","signal":"s"}],
		"children":[{"queue":"r","priority":0}],"on_child_failure":"continue"}`, entry)
	_, err = job.Parse([]byte(entry))
	assert.NoError(t, err)
}
