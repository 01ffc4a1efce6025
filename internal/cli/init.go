package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"jobd/internal/config"
)

const defaultConfig = "jobd.yaml"

func newInit(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write a starter configuration",
		Long:  "Write a starter configuration to ./jobd.yaml, or to the file named by -c. An existing file is left alone.",
		Example: `  jobd init
  jobd init -c staging.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, name := range []string{"redis", "prefix"} {
				if cmd.Flags().Changed(name) {
					return usagef("init does not apply --%s: run it without, then set \"%s:\" in the file", name, name)
				}
			}
			path := cmp.Or(g.configPath, defaultConfig)
			if err := writeStarter(path); err != nil {
				return err
			}
			flag := ""
			if path != defaultConfig {
				flag = " -c " + shellWord(path)
			}
			next := []string{"jobd serve" + flag, "jobd enqueue" + flag + ` default '{"name":"Ada"}' --wait`}
			if g.json {
				return printJSON(map[string]any{"path": path, "next": next})
			}
			return printf("Wrote %s. Start the daemon:\n\n  %s\n\nThen run a job from another terminal:\n\n  %s", path, next[0], next[1])
		},
	}
}

func writeStarter(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists and was left alone: edit it, or name a new file with -c", path)
	}
	if err != nil {
		return err
	}
	_, err = f.WriteString(config.Starter)
	if err = errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(path) // half a file would block the next try
	}
	return err
}
