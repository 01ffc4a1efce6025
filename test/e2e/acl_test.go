package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/redistest"
)

// documentedACL returns the manual's two commands.
func documentedACL(t *testing.T) (everywhere, onCluster string) {
	manual, err := os.ReadFile("../../docs/redis.md")
	require.NoError(t, err)
	commands := regexp.MustCompile("(?m)^ACL SETUSER [^`]+").FindAllString(string(manual), -1)
	require.Len(t, commands, 2)
	return commands[0], commands[1]
}

// useEveryFeatureAs fails if any server refuses the user something, even if jobd gets by without it.
func (w *world) useEveryFeatureAs(acl []string, servers ...*redistest.Server) {
	ctx := w.t.Context()
	for _, server := range servers {
		for _, command := range acl {
			var args []any
			for word := range strings.FieldsSeq(command) {
				args = append(args, word)
			}
			require.NoError(w.t, server.Client.Do(ctx, args...).Err())
		}
	}
	defer func() {
		for _, server := range servers {
			refusals, err := server.Client.ACLLog(ctx, 100).Result()
			require.NoError(w.t, err)
			for _, r := range refusals {
				if strings.HasPrefix(r.Object, "config") { // the manual says that doctor tries it
					continue
				}
				assert.Fail(w.t, "the documented ACL is too small", "it lacks the %s %s", r.Reason, r.Object)
			}
		}
	}()
	w.url = strings.Replace(w.url, "://", "://jobd:PASSWORD@", 1)
	w.useEveryFeature()
}

func TestTheDocumentedACLIsEnough(t *testing.T) {
	t.Parallel()
	everywhere, onCluster := documentedACL(t)
	t.Run("standalone", func(t *testing.T) {
		w := newWorld(t)
		w.useEveryFeatureAs([]string{everywhere}, w.server)
	})
	t.Run("Cluster", func(t *testing.T) {
		w, c := clusterWorld(t, 1)
		w.useEveryFeatureAs([]string{everywhere, onCluster}, c.Servers...)
	})
}
