// Command jobd is a background job server for any language, on Redis.
package main

import (
	"os"

	"jobd/internal/child"
	"jobd/internal/cli"
)

func main() {
	if child.RunGuardianIfAsked() {
		return
	}
	os.Exit(cli.Run(os.Args[1:]))
}
