package store

import (
	"context"
	"embed"

	"jobd/internal/store/script"
)

//go:embed lua
var sources embed.FS

var forceScript = script.Load("force", sources)

// Force runs a bookkeeping write that a full Redis must not refuse. The command is its
// name and then its arguments after the key, which are strings or numbers.
func (s *Store) Force(ctx context.Context, key string, command ...any) error {
	return s.runForced(ctx, s.names.scriptKeys(key), command)
}

// Force is Store.Force for one of the group's companions.
func (g *KeyGroup) Force(ctx context.Context, part string, command ...any) error {
	return g.store.runForced(ctx, []string{g.Companion(part), g.keys[1]}, command)
}

func (s *Store) runForced(ctx context.Context, keys []string, command []any) error {
	_, err := forceScript.Run(ctx, s.client, keys, map[string]any{"command": command[0], "values": command[1:]}, nil)
	return err
}
