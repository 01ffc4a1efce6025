package script

import (
	"bytes"

	"github.com/vmihailenco/msgpack/v5"
)

// longFrom is the length from which an argument of its own costs Redis less than a second look at each byte.
const longFrom = 256

// Long is a string that may travel beside the packed arguments. Lua hashes every byte of each string
// that it makes, and so those of a packed string twice. A script reads one through long().
type Long string

// Longs is the arguments that follow the packed ones. Arguments that are packed in several
// parts share one, which they return from a method Longs. Their call has no Values.
type Longs struct {
	values []any
	// Size is their length together.
	Size int
}

// Packer is what an encoder writes to. Without Longs, it packs a Long like any string.
type Packer struct {
	bytes.Buffer
	Longs *Longs
}

// EncodeMsgpack implements msgpack.CustomEncoder.
func (l Long) EncodeMsgpack(e *msgpack.Encoder) error {
	p, ok := e.Writer().(*Packer)
	if !ok || p.Longs == nil || len(l) < longFrom {
		return e.EncodeString(string(l))
	}
	p.Longs.values, p.Longs.Size = append(p.Longs.values, string(l)), p.Longs.Size+len(l)
	return e.EncodeInt(int64(1 + len(p.Longs.values))) // Its index in ARGV.
}

// arguments is the call's ARGV: the packed arguments, the Values, and each Long that was left out of the first.
func (c *Call) arguments() []any {
	longs := &Longs{values: make([]any, len(c.Values))}
	for i, value := range c.Values {
		longs.values[i] = value
	}
	if shared, ok := c.Args.(interface{ Longs() *Longs }); ok {
		longs = shared.Longs()
	}
	packed := pack(c.Args, longs)
	return append(append(make([]any, 0, 1+len(longs.values)), packed), longs.values...)
}
