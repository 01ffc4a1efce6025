package config

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"jobd/internal/job"
	"jobd/internal/web/auth"
)

const (
	// maxTokens bounds the work for a request, which is compared with each of them.
	maxTokens = 100
	// minVariety is the fewest different characters in a token. It catches placeholders such as xxxxxxxxxxxxxxxx.
	minVariety = 5

	newTokenFix = "use the output of `openssl rand -hex 32`"
)

var tokenSettings = section[auth.ScopedToken]{
	"name":   {read: readTokenName},
	"token":  {read: readTokenSecret, secret: true},
	"can":    {read: readAbilities},
	"queues": {read: readTokenQueues},
}

func readTokens(c *Config, v value) error {
	const fix = `write each on a line such as - {name: web, token: "${WEB_TOKEN}", can: [enqueue]}`
	switch {
	case v.node.Tag == nullTag || v.skipHandlers:
		return nil
	case v.node.Kind != yaml.SequenceNode:
		return v.fail("expected a list", fix)
	case len(v.node.Content) > maxTokens:
		return v.fail(fmt.Sprintf("has more than %d tokens", maxTokens), "let some programs share one")
	}
	v.tokens = &v
	for i, node := range v.node.Content {
		item, err := v.child(node)
		if err != nil {
			return err
		}
		item.path = fmt.Sprintf("%s[%d]", v.path, i)
		var t auth.ScopedToken
		if _, err := tokenSettings.read(&t, item); err != nil {
			return err
		}
		if t.Name == "" || t.Secret == "" || t.Can == nil {
			return item.fail("needs name, token and can", fix)
		}
		for _, other := range c.Tokens {
			if other.Name == t.Name {
				return item.fail(fmt.Sprintf("has the name %q, like an earlier token", t.Name), "give each its own")
			}
			if other.Secret == t.Secret {
				return item.fail(fmt.Sprintf("has the same token as %q", other.Name), "give each its own: "+newTokenFix)
			}
		}
		c.Tokens = append(c.Tokens, t)
	}
	return nil
}

// checkTokens runs last, since a variable may give the main token.
func (s *source) checkTokens(c *Config) error {
	for _, t := range c.Tokens {
		if t.Secret == c.Token {
			return s.tokens.fail(fmt.Sprintf("%q has the same token as the setting `token`, which may do everything", t.Name), "give it its own: "+newTokenFix)
		}
	}
	return nil
}

func readTokenName(t *auth.ScopedToken, v value) (err error) {
	// A name is shown in logs and answers, so it is never taken from a variable, which might hold the secret.
	if t.Name, err = v.written(); err == nil && job.CheckQueueName(t.Name) != nil {
		return v.fail("is not a name", "use letters, digits, _, - and .")
	}
	return err
}

func readTokenSecret(t *auth.ScopedToken, v value) error {
	text, err := v.text()
	if err != nil {
		return err
	}
	t.Secret = strings.TrimSpace(text)
	if err := auth.CheckToken(t.Secret); err != nil {
		return v.fail(err.Error(), newTokenFix)
	}
	if len(slices.Compact(slices.Sorted(slices.Values([]byte(t.Secret))))) < minVariety {
		return v.fail(fmt.Sprintf("has fewer than %d different characters", minVariety), newTokenFix)
	}
	return nil
}

func readAbilities(t *auth.ScopedToken, v value) error {
	const fix = "list some of enqueue, read, work and operate, as in [enqueue, read]"
	return v.eachWord(fix, func(item value, word string) error {
		if !slices.Contains(auth.Abilities, auth.Ability(word)) {
			return item.reject(word, "is not something that a token can do", fix)
		}
		t.Can = append(t.Can, auth.Ability(word))
		return nil
	})
}

func readTokenQueues(t *auth.ScopedToken, v value) error {
	const fix = "list queues by name, as in [emails, reports], or leave the setting out for all of them"
	return v.eachWord(fix, func(item value, word string) error {
		if job.CheckQueueName(word) != nil {
			return item.reject(word, "is not a queue name", fix)
		}
		t.Queues = append(t.Queues, word)
		return nil
	})
}

// eachWord reads a list of texts. It refuses an empty one, which might be meant as all or as none.
func (v value) eachWord(fix string, visit func(item value, word string) error) error {
	if v.node.Kind != yaml.SequenceNode || len(v.node.Content) == 0 {
		return v.fail("expected a list that is not empty", fix)
	}
	for _, node := range v.node.Content {
		item, err := v.child(node)
		if err != nil {
			return err
		}
		word, err := item.text()
		if err != nil {
			return err
		}
		if err := visit(item, word); err != nil {
			return err
		}
	}
	return nil
}
