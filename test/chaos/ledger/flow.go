package ledger

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
)

// FlowPrefix starts the name of each queue whose payloads are Scripts.
const FlowPrefix = "flow-"

// Script is the payload of a job in a tree. The job's id is its number.
type Script struct {
	// Steps has one step for each wait, and a last one that succeeds.
	Steps []Step `json:"steps,omitempty"`
	// Then goes in the answer of success.
	Then json.RawMessage `json:"then,omitempty"`
	// Ghost marks the child of a run that never waited for it.
	Ghost bool `json:"ghost,omitempty"`
}

// Setback is how a step goes wrong, the first time that it is run.
type Setback string

// The setbacks.
const (
	Fail  Setback = "fail"
	Die   Setback = "die"
	Crash Setback = "crash"
)

// Step is what one run does, in the order of the fields.
type Step struct {
	// Ghosts is how many children the run spawns if it is going to have its setback. Otherwise it spawns Spawn's lists.
	Ghosts int               `json:"ghosts,omitempty"`
	Spawn  []json.RawMessage `json:"spawn,omitempty"`
	// The run takes BusyMS before each of its Checkpoints, and after the last.
	Checkpoints int             `json:"checkpoints,omitempty"`
	BusyMS      int             `json:"busy,omitempty"`
	Setback     Setback         `json:"setback,omitempty"`
	Wait        json.RawMessage `json:"wait,omitempty"`
}

// State is how far a job has got. It only ever grows.
type State struct {
	Step        int `json:"step"`
	Setbacks    int `json:"setbacks"`
	Checkpoints int `json:"checkpoints"`
}

// Before reports whether a state is older than another.
func (s State) Before(other State) bool {
	return cmp.Or(s.Step-other.Step, s.Setbacks-other.Setbacks, s.Checkpoints-other.Checkpoints) < 0
}

// Result is what a job answers, with values that a careless JSON round trip would change.
func Result(job int64) string {
	return fmt.Sprintf(`{"of":%d,"odd":[123456789012345678901234567890,[],"\ud800"]}`, job)
}

// Failure is the error of a job's setback.
func Failure(job int64) string { return fmt.Sprintf("job %d failed as ordered", job) }

// NoteKind is what a Note is about.
type NoteKind string

// Each run has one Began note, before its first Record.
const (
	Began    NoteKind = "began"
	Saved    NoteKind = "saved"
	Stopped  NoteKind = "stopped"
	Crashing NoteKind = "crashing"
)

// Note is something that a run of a Script was told or did, which a Record has no room for.
type Note struct {
	Kind NoteKind
	// Job and Start name the run.
	Job, Start, At int64
	State          State
	// Resumed is that member of the job line, and List a payload that is the children's results.
	Resumed, List string `json:",omitempty"`
	Ghost         bool   `json:",omitempty"`
}

// NotesPath is where the notes of a ledger are.
func NotesPath(ledger string) string { return ledger + ".notes" }

// Encode starts with a new line, so that a write cut short by a kill spoils no later note.
func (n *Note) Encode() []byte {
	line, _ := json.Marshal(n) // It is plain data.
	return append([]byte("\n"), line...)
}

// ReadNotes returns a ledger's whole notes in the order written.
func ReadNotes(ledger string) (notes []Note, err error) {
	data, err := os.ReadFile(NotesPath(ledger))
	for line := range bytes.Lines(data) {
		var n Note
		if json.Unmarshal(line, &n) == nil {
			notes = append(notes, n)
		}
	}
	return notes, err
}
