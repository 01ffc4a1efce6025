package sdk

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"jobd/internal/handler/handlertest"
)

// installPython installs the wheel in a virtual environment that also sees the system's Redis client.
func installPython(t *testing.T, dir string) []string {
	python := handlertest.NeedLibrary(t, "build, pip, redis, setuptools and wheel", nil, "python3", "-c", "import setuptools, build.__main__, pip, redis, wheel")
	source := copyLibrary(t, "python")
	run(t, source, python, "-m", "build", "--wheel", "--no-isolation")
	wheels, err := filepath.Glob(filepath.Join(source, "dist", "jobd-*-py3-none-any.whl"))
	require.NoError(t, err)
	require.Len(t, wheels, 1)

	run(t, dir, python, "-m", "venv", "--without-pip", "--system-site-packages", "venv")
	python = filepath.Join(dir, "venv/bin/python")
	run(t, dir, python, "-m", "pip", "install", "--no-index", "--ignore-installed", wheels[0])
	run(t, dir, python, "-c", "import importlib.resources as r; assert r.files('jobd').joinpath('py.typed').is_file()")
	require.NoError(t, os.CopyFS(filepath.Join(dir, "tests"), os.DirFS(filepath.Join(source, "tests"))))
	return []string{"env", "PYTHONPATH=" + filepath.Join(dir, "tests"), python, "-m", "jobd", "conformance:app"}
}

func testPython(t *testing.T, dir string) {
	run(t, dir, filepath.Join(dir, "venv/bin/python"), "-m", "unittest", "discover", "-s", "tests")
}
