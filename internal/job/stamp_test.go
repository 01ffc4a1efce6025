package job

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// stamp does what the claim script does.
func stamp(word, ticket, raw string) string {
	head := `{"jobd":{"` + word + `":"` + ticket + `"`
	if strings.HasPrefix(raw, `{"`) {
		return head + "}," + raw[1:]
	}
	return head + `,"entry":` + raw + "}}"
}

func TestStampsComeOffExactly(t *testing.T) {
	t.Parallel()
	for _, raw := range []string{
		typical, "", "{", `{"`, "{}", "}}", " {}\n", "\xff\x00", `{"jobd":{"ref":"r"}}`,
		// Near misses are the producer's bytes.
		`{"jobd":{"claim":"t"}}`, `{"jobd":{"claim":"t"}, "id":1}`, `{"jobd":{"claim":""},"id":1}`,
		`{"jobd":{"claim":"t","entry":1}`, stamp("claim", strings.Repeat("t", 65), "1"),
	} {
		lost := stamp("lost", "a", raw)
		for entry, want := range map[string]Stamps{
			raw:                      {},
			stamp("claim", "a", raw): {Ticket: "a", First: "a"},
			lost:                     {Ticket: "a", First: "a", Lost: 1, FirstLost: "a"},
			stamp("claim", "d", stamp("lost", "c", stamp("claim", "b", lost))): {Ticket: "d", First: "a", Lost: 2, FirstLost: "a"},
		} {
			got, stamps := Unstamp([]byte(entry))
			assert.Equal(t, raw, string(got))
			assert.Equal(t, want, stamps, entry)
		}
		assert.Empty(t, Ticket([]byte(raw)))
		assert.Empty(t, Ticket([]byte(lost)))
		assert.Equal(t, "b", Ticket([]byte(stamp("claim", "b", lost))))
	}
}

func TestReadKeepsOneRef(t *testing.T) {
	t.Parallel()
	for raw, ref := range map[string]string{typical: "a", "{}": "a", `{"id":1,"jobd":{"ref":"own"}}`: "own"} {
		j, stamps, err := Read([]byte(stamp("claim", "b", stamp("lost", "a", raw))))
		require.NoError(t, err)
		assert.Equal(t, ref, j.Ref)
		assert.Equal(t, Stamps{Ticket: "b", First: "a", Lost: 1, FirstLost: "a"}, stamps)
	}
	_, stamps, err := Read([]byte(stamp("claim", "a", "junk")))
	require.Error(t, err)
	assert.Equal(t, "a", stamps.First)
}

func TestAppendingToAPayloadLeavesTheEntryAlone(t *testing.T) {
	t.Parallel()
	entry := []byte(`{"payload":1}`)
	j, _, err := Read(entry)
	require.NoError(t, err)
	assert.Equal(t, "1\n", string(append(j.Payload, '\n')))
	assert.Equal(t, `{"payload":1}`, string(entry))
}
