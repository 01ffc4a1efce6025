// Package script loads Lua scripts, and runs them with named arguments and named results.
//
// A script lives in a folder "lua", and what it includes lives in "lua/lib". It says on
// top what goes in and out. Arguments and results travel as MessagePack, from and into
// structs whose fields have `msgpack` tags. Redis cannot read MessagePack's binary type,
// so bytes travel as strings: see Text.
package script

import (
	"context"
	"errors"
	"fmt"
	"io"
	"unsafe"

	"github.com/redis/go-redis/v9"
	"github.com/vmihailenco/msgpack/v5"
)

// ErrCrossSlot is part of the error of a script whose keys are in several Cluster slots.
var ErrCrossSlot = errors.New("a Redis that is sharded behind one address needs `cluster_keys: true` in jobd's configuration")

// Call is one run of a script.
type Call struct {
	Script *Script
	Keys   []string
	// Args becomes the script's table `args`.
	Args any
	// Values follow that in ARGV. Redis copies them once less than a member of Args.
	Values []string
	// Result, unless it is nil, points to where the fields of the script's reply go.
	Result any

	// Entries are the reply's entries, which are read-only. They travel beside the
	// fields so that Redis does not have to copy them once more.
	Entries [][]byte
	Err     error
}

// Run makes the calls in one round trip, and sets the Err of each. Calls on one node run
// in order, unless Redis has to be sent a script first.
func Run(ctx context.Context, client redis.Cmdable, calls ...*Call) {
	sender := client
	var pipe redis.Pipeliner
	if len(calls) > 1 {
		pipe = client.Pipeline()
		sender = pipe
	}
	commands, packed := make([]*redis.Cmd, len(calls)), make([][]any, len(calls))
	for i, c := range calls {
		packed[i] = c.arguments()
		commands[i] = sender.EvalSha(ctx, c.Script.Hash(), c.Keys, packed[i]...)
	}
	if pipe != nil {
		_, _ = pipe.Exec(ctx) // Each command has its own error.
	}
	for i, c := range calls {
		if redis.HasErrorPrefix(commands[i].Err(), "NOSCRIPT") {
			commands[i] = client.Eval(ctx, c.Script.Source(), c.Keys, packed[i]...)
		}
		c.Err = c.read(commands[i])
	}
}

// Run makes one call, and returns the reply's entries.
func (s *Script) Run(ctx context.Context, client redis.Cmdable, keys []string, args, result any) ([][]byte, error) {
	c := Call{Script: s, Keys: keys, Args: args, Result: result}
	Run(ctx, client, &c)
	return c.Entries, c.Err
}

func (c *Call) read(command *redis.Cmd) error {
	reply, err := command.Slice()
	if redis.HasErrorPrefix(err, "CROSSSLOT") {
		return fmt.Errorf("%w (%w)", err, ErrCrossSlot)
	}
	if err != nil {
		return err
	}
	if len(reply) != 2 {
		return fmt.Errorf("%s.lua did not end with reply()", c.Script.name)
	}
	fields, _ := reply[0].(string)
	entries, _ := reply[1].([]any)
	c.Entries = make([][]byte, len(entries))
	for i, entry := range entries {
		text, _ := entry.(string)
		c.Entries[i] = unsafe.Slice(unsafe.StringData(text), len(text))
	}
	if c.Result == nil {
		return nil
	}
	if err := msgpack.Unmarshal([]byte(fields), c.Result); err != nil {
		return fmt.Errorf("read the reply of %s.lua: %w", c.Script.name, err)
	}
	return nil
}

// Pack encodes arguments. A part that many calls share can be packed once, and be passed
// as a msgpack.RawMessage. A value that cannot be encoded is a mistake in the program.
// Arguments with a method PackedSize, which may estimate, are packed without the buffer having to grow.
func Pack(args any) []byte { return pack(args, nil) }

func pack(args any, longs *Longs) []byte {
	packed := Packer{Longs: longs}
	if sized, ok := args.(interface{ PackedSize() int }); ok {
		packed.Grow(sized.PackedSize())
	}
	if err := NewEncoder(&packed).Encode(args); err != nil {
		panic(err)
	}
	return packed.Bytes()
}

// NewEncoder returns the encoder that Pack uses.
func NewEncoder(to io.Writer) *msgpack.Encoder {
	encoder := msgpack.NewEncoder(to)
	encoder.UseCompactInts(true)
	return encoder
}

// Text passes bytes as a string without copying them. They must not change afterwards.
func Text(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
