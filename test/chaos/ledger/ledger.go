// Package ledger is the record of runs that the chaos test's handlers keep.
// A handler writes a record before it answers, so a kill -9 loses no answered run.
package ledger

import (
	"encoding/binary"
	"hash/fnv"
	"os"
)

// Outcome is how far a run got.
type Outcome int64

// Only a run that takes time has Started records before its last one. They
// repeat, so that the End of a run that was killed is when it was last seen alive.
const (
	Started Outcome = iota
	Succeeded
	Failed
	Waited
	// CallFailed is a job that had no answer of its own in a batch's call that failed.
	CallFailed
)

// The worker's modes, which stand in place of its queue.
const (
	// BatchMode is one call of a batch.
	BatchMode = "--batch"
	// EnvelopeMode is one run of a Script, with envelope.
	EnvelopeMode = "--envelope"
	// PoolMode serves the queues that follow.
	PoolMode = "--pool"
	// ServerMode takes calls at /MODE/LEDGER, on the socket that is its file 3. Its ledgers are in one folder.
	ServerMode = "--server"
)

// Order is the payload of a job: its number, and what the handler is to do.
type Order struct {
	N         int64 `json:"n"`
	SleepMS   int64 `json:"sleep"`
	FailFirst bool  `json:"fail"`
	// Entry is the number of a job from a stream, whose values are strings.
	Entry int64 `json:"entry,string,omitempty"`
	// Silent leaves a job in a batch to the exit code, so that its failure is that of the whole call.
	Silent bool `json:"silent,omitempty"`
	// Announce is a file to which the worker writes its arguments when the job starts.
	Announce string `json:"announce,omitempty"`
}

// Record is one run. Its size divides a page, so a write cut short by a kill ends between records.
type Record struct {
	Job, Attempt int64
	Outcome      Outcome
	Start, End   int64  // Unix nanoseconds
	Ref, Payload uint64 // by Hash
	Repeat       bool   // jobd said that the run may repeat an earlier one
	_            [3]byte
	Worker       uint32 // the same for all runs in one process
}

// Hash stands for a ref or a payload.
func Hash(text []byte) uint64 {
	h := fnv.New64a()
	_, _ = h.Write(text)
	return h.Sum64()
}

// Append encodes a record.
func (r *Record) Append(to []byte) []byte {
	to, _ = binary.Append(to, binary.LittleEndian, r) // fails only for a type with no fixed size
	return to
}

// Read returns a file's records in the order written.
func Read(path string) ([]Record, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	records := make([]Record, len(data)/binary.Size(Record{}))
	_, err = binary.Decode(data, binary.LittleEndian, records)
	return records, err
}
