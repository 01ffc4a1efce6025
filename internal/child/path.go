package child

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// LookPath finds a program as a child with this folder and environment would:
// a name with a slash starts at dir, and any other is looked for in env's PATH.
func LookPath(name, dir string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		path, err := executableAt(dir, name)
		if err != nil {
			return "", fmt.Errorf("cannot start %q: %w; check the path, and chmod +x the file", name, err)
		}
		return path, nil
	}
	folders := defaultPath
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			folders = value
		}
	}
	for _, folder := range filepath.SplitList(folders) {
		if path, err := executableAt(dir, filepath.Join(folder, name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("cannot start %q: not found in PATH; install it, or give its path, as in ./%s", name, name)
}

func executableAt(dir, path string) (string, error) {
	if !filepath.IsAbs(path) {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return "", err
		}
		path = dir + "/" + path // not Join, which would resolve ".." without regard to links
	}
	path, err := exec.LookPath(path)
	return path, errors.Unwrap(err)
}

// Environ returns env with only the last entry for each name, and none for the
// names in without. Programs disagree on which of two entries counts.
func Environ(env []string, without ...string) []string {
	cmd := exec.Cmd{Env: append([]string{}, env...)}
	return slices.DeleteFunc(cmd.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(without, name)
	})
}
