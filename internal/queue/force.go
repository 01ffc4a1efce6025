package queue

import "context"

var forceScript = loadScript("force")

// force runs a bookkeeping write that a full Redis must not refuse. The command is its
// name and then its arguments after the key, which are strings or numbers.
func (s *Store) force(ctx context.Context, key string, command ...any) error {
	return s.runForced(ctx, s.names.scriptKeys(key), command)
}

// force is Store.force for one of the slot's companions.
func (s *slot) force(ctx context.Context, part string, command ...any) error {
	return s.store.runForced(ctx, []string{s.companion(part), s.keys[1]}, command)
}

func (s *Store) runForced(ctx context.Context, keys []string, command []any) error {
	_, err := forceScript.Run(ctx, s.client, keys, map[string]any{"command": command[0], "values": command[1:]}, nil)
	return err
}
