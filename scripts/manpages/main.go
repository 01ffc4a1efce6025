// Command manpages writes a man page for each jobd command into a folder.
// It stands apart so that jobd itself links no Markdown renderer.
package main

import (
	"log"
	"os"

	"github.com/spf13/cobra/doc"

	"jobd/internal/cli"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: manpages VERSION FOLDER")
	}
	root := cli.NewRoot()
	root.DisableAutoGenTag = true
	header := &doc.GenManHeader{Source: "jobd " + os.Args[1], Manual: "jobd manual"}
	if err := doc.GenManTree(root, header, os.Args[2]); err != nil {
		log.Fatal(err)
	}
}
