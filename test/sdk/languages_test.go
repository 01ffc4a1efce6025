// Package sdk runs one conformance suite against every library. README.md describes the app that each library provides for it.
package sdk

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	// Go's test cache cannot see what a test builds. This makes a change to jobd rerun the tests.
	_ "jobd/internal/cli"
)

// language is one library.
type language struct {
	name string
	// install builds the package, installs it in the empty folder dir, and returns the command of the conformance app.
	install func(t *testing.T, dir string) []string
	// unitTests runs the library's own tests. dir is the folder that install has filled.
	unitTests func(t *testing.T, dir string)
	// printsAreFiled says whether an ordinary print can be traced to its job.
	printsAreFiled bool
}

var languages = []language{
	{name: "python", install: installPython, unitTests: testPython, printsAreFiled: true},
	{name: "go", install: installGo, unitTests: testGo},
	{name: "node", install: installNode, unitTests: testNode, printsAreFiled: true},
}

func TestConformance(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "jobd")
	run(t, ".", "go", "build", "-buildvcs=false", "-o", binary, "../../cmd/jobd")
	for _, lang := range languages {
		t.Run(lang.name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			app := lang.install(t, dir)
			shared := newWorld(t, binary, app)
			shared.printsAreFiled = lang.printsAreFiled

			// The cases mostly wait, so they run at once, whatever -parallel allows.
			cases := map[string]func(*testing.T){
				"unit tests":                 func(t *testing.T) { lang.unitTests(t, dir) },
				"the workflow through kills": func(t *testing.T) { workflowThroughKills(newWorld(t, binary, app).forCase(t)) },
			}
			for _, group := range []map[string]func(*trial){workerCases, durableCases, changedCodeCases, enqueueCases} {
				for name, check := range group {
					cases[name] = func(t *testing.T) { check(shared.forCase(t)) }
				}
			}
			done := make(chan bool)
			for name, check := range cases {
				go func() { done <- t.Run(name, check) }()
			}
			for range cases {
				<-done
			}
		})
	}
}

// run runs a command in dir that has to succeed, and returns its output.
func run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", strings.Join(command, " "), out)
	return string(out)
}

// copyLibrary copies sdk/NAME to a new folder, so that a build leaves nothing in the checkout. Reading the files also
// tells Go's test cache about them.
func copyLibrary(t *testing.T, name string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("../../sdk", name))))
	return dir
}
