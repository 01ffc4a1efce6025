package ranking

import (
	"encoding/binary"
	"encoding/hex"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
)

// maxLabel keeps a name, with Redis's own header, in a 64-byte allocation.
const maxLabel = 60

// label is a name of bounded size. It is a value, so that holding one neither
// allocates nor keeps a job's entry alive.
type label struct {
	text [maxLabel]byte
	size uint32
}

// labelOf ends a name that is too long with a hash of the whole, which keeps it apart from others.
func labelOf(name string) (l label) {
	if len(name) <= maxLabel {
		l.size = uint32(copy(l.text[:], name))
		return l
	}
	const ellipsis = "…"
	var sum [8]byte
	binary.BigEndian.PutUint64(sum[:], xxhash.Sum64String(name))
	end := maxLabel - len(ellipsis) - hex.EncodedLen(len(sum))
	for end > 0 && !utf8.RuneStart(name[end]) {
		end--
	}
	n := copy(l.text[:], name[:end])
	n += copy(l.text[n:], ellipsis)
	l.size = uint32(n + hex.Encode(l.text[n:], sum[:]))
	return l
}

func (l label) String() string { return string(l.text[:l.size]) }
