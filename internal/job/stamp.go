package job

import (
	"bytes"
	"slices"
)

// A claim stamps an entry by concatenation, since Lua must never parse a job.
// It wraps the entry, which is the cheapest for Redis. A checkpoint and the reaper make the stamp a first member:
//
//	{"jobd":{"claim":"TICKET","entry":ANY BYTES}}
//	{"jobd":{"claim":"TICKET"},"payload":1}
//
// The reaper turns "claim" into "lost", and the next claim stamps that again.
const (
	claimStamp = `"jobd":{"claim":"`
	lostStamp  = `"jobd":{"lost":"`
	maxTicket  = 64
)

// Stamps is what an entry's stamps say. It is zero for an entry that has none.
type Stamps struct {
	Ticket string // of the outermost stamp
	First  string // of the innermost stamp
	Lost   int    // how many claims ended with a lost instance
	// FirstLost is the ticket of the first of those claims, the only one that can have run.
	FirstLost string
}

// source is an entry without its stamps. A stamp parts an object from its
// opening brace; leaving the brace out saves a copy of the entry.
type source struct {
	data    []byte
	omitted int // 1 if the opening brace is left out
	stage   int // see Job.stage
}

func (src source) bytes() []byte {
	if src.omitted == 0 {
		return src.data
	}
	return slices.Concat([]byte("{"), src.data)
}

// Unstamp gives back the bytes that were pushed. They may alias entry.
func Unstamp(entry []byte) (raw []byte, s Stamps) {
	src, s := peel(entry)
	return src.bytes(), s
}

// Ticket is the ticket of the entry's outermost stamp if that is a claim, or "".
func Ticket(entry []byte) string {
	if ticket, lost, _ := (source{data: entry}).cutStamp(); !lost {
		return string(ticket)
	}
	return ""
}

func peel(entry []byte) (source, Stamps) {
	src := source{data: entry}
	var stamps Stamps
	for {
		ticket, lost, inner := src.cutStamp()
		if ticket == nil {
			return src, stamps
		}
		src, stamps.First = inner, string(ticket)
		if stamps.Ticket == "" {
			stamps.Ticket = stamps.First
		}
		if lost {
			stamps.Lost, stamps.FirstLost = stamps.Lost+1, stamps.First
		}
	}
}

// cutStamp takes off the outermost stamp. The ticket is nil unless the source is
// exactly what stamping could have made, so a near miss keeps all its bytes.
func (src source) cutStamp() (ticket []byte, lost bool, inner source) {
	var ok bool
	rest := src.data
	if src.omitted == 0 {
		if rest, ok = cut(rest, "{"); !ok {
			return nil, false, src
		}
	}
	if rest, lost = cut(rest, lostStamp); !lost {
		if rest, ok = cut(rest, claimStamp); !ok {
			return nil, false, src
		}
	}
	end := bytes.IndexByte(rest[:min(len(rest), maxTicket+1)], '"')
	if end < 0 || !isWord(rest[:end], maxTicket) {
		return nil, false, src
	}
	ticket, rest = rest[:end], rest[end:]
	if _, ok = cut(rest, `"},"`); ok {
		return ticket, lost, source{data: rest[len(`"},`):], omitted: 1}
	}
	rest, wrapped := cut(rest, `","entry":`)
	rest, closed := bytes.CutSuffix(rest, []byte("}}"))
	if !wrapped || !closed {
		return nil, false, src
	}
	return ticket, lost, source{data: slices.Clip(rest)}
}

// Stamp returns an encoded job as the claim with this ticket.
func Stamp(entry []byte, ticket string) []byte {
	return slices.Concat([]byte("{"+claimStamp+ticket+`"},`), entry[1:])
}
