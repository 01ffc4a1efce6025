package sdk

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"jobd/internal/handler/handlertest"
)

// installNode installs the tarball in a new project. Debian's Redis client is found through NODE_PATH.
func installNode(t *testing.T, dir string) []string {
	nodePath := "NODE_PATH=" + os.Getenv("NODE_PATH") + ":/usr/share/nodejs"
	node := handlertest.NeedLibrary(t, "node-redis", []string{nodePath}, "node", "-e", `require("redis")`)
	npm := handlertest.NeedLibrary(t, "npm", nil, "npm", "--version")
	offline := []string{"--offline", "--no-audit", "--no-fund", "--no-update-notifier", "--cache", t.TempDir()}

	source := copyLibrary(t, "node")
	run(t, source, append([]string{npm, "pack"}, offline...)...)
	tarballs, err := filepath.Glob(filepath.Join(source, "jobd-*.tgz"))
	require.NoError(t, err)
	require.Len(t, tarballs, 1)

	require.NoError(t, os.WriteFile(filepath.Join(dir, "package.json"), []byte("{}"), 0o600))
	run(t, dir, append([]string{npm, "install", tarballs[0]}, offline...)...)
	require.FileExists(t, filepath.Join(dir, "node_modules/jobd/types/index.d.ts"))
	require.NoError(t, os.CopyFS(filepath.Join(dir, "test"), os.DirFS(filepath.Join(source, "test"))))
	return []string{"env", nodePath, node, filepath.Join(dir, "test/conformance.mjs")}
}

func testNode(t *testing.T, dir string) {
	files, err := filepath.Glob(filepath.Join(dir, "test/*.test.mjs"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	run(t, dir, append([]string{"node", "--test"}, files...)...)
}
