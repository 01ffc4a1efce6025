package command

import (
	"path/filepath"
	"slices"
	"strings"

	"jobd/internal/child"
	"jobd/internal/lazyregexp"
)

// The shell's statuses for a program that it could not run.
const (
	exitNotExecutable = 126
	exitNotFound      = 127
)

// plainWord does not match an option, such as one of exec's.
var plainWord = lazyregexp.New(`^[\pL\pN_./+@][\pL\pN_./+@-]*$`)

// shellWords are in no folder of PATH, and run all the same.
var shellWords = strings.Fields(`. alias bg bind break builtin caller case cd chdir command compgen complete compopt
	continue coproc declare dirs disown echo enable eval exec exit export false fc fg for function getopts hash help history
	if jobs kill let local logout mapfile popd printf pushd pwd read readarray readonly return select set shift shopt source
	suspend test time times trap true type typeset ulimit umask unalias unset until wait while`)

// neverRan says why a shell command did nothing at all, or returns nil if it may
// have done something. The status alone cannot tell: a script that ran and then
// missed a tool ends in the same way, and would repeat for ever if that were free.
func (h *Handler) neverRan(exit child.Exit) error {
	argv := h.opts.Argv
	if exit.Code != exitNotFound && exit.Code != exitNotExecutable ||
		len(argv) < 3 || filepath.Base(argv[0]) != "sh" || argv[1] != "-c" {
		return nil
	}
	program, ok := gatingProgram(argv[2])
	if !ok {
		return nil
	}
	path, err := child.LookPath(program, h.opts.Dir, h.opts.Env)
	if err != nil {
		return err
	}
	return child.CheckInterpreter(path)
}

// gatingProgram is the script's first word, if that is a plainly written program
// without which nothing else in the script runs.
func gatingProgram(script string) (string, bool) {
	script = strings.NewReplacer("&&", " ", ">&", ">", "\\\n", "").Replace(strings.TrimSpace(script))
	words := strings.Fields(strings.TrimPrefix(script, "exec "))
	if len(words) == 0 || strings.ContainsAny(script, ";&|(`\n") {
		return "", false
	}
	return words[0], plainWord().MatchString(words[0]) && !slices.Contains(shellWords, words[0])
}
